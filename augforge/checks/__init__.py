"""The built-in checks, announced through the same hook as a third party's."""

from augforge.plugin import hookimpl


@hookimpl
def augforge_checks() -> dict[str, str]:
    return {"fid": "augforge.checks.fid:Fid"}
