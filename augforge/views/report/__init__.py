"""`report.html`: one page, with no script and nothing to fetch."""

from augforge.views.report.page import comparison_page, inline, write_report

__all__ = ["comparison_page", "inline", "write_report"]
