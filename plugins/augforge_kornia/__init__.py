"""Kornia's transforms as an augforge step."""

from augforge.plugin import hookimpl

AUGFORGE_API = 1


@hookimpl
def augforge_augmenters() -> dict[str, str]:
    return {"kornia": "augforge_kornia.step:Kornia"}
