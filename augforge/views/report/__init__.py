"""`report.html`: one page, with no script and nothing to fetch."""

from augforge.views.report.page import write_report

__all__ = ["write_report"]
