"""A physical model of how water changes a picture."""

from augforge.plugin import hookimpl

AUGFORGE_API = 1


@hookimpl
def augforge_augmenters() -> dict[str, str]:
    return {"water": "augforge_water.step:Water"}
