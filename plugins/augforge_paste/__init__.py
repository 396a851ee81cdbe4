"""New arrangements of the user's own objects, and polygons for boxes."""

from augforge.plugin import hookimpl

AUGFORGE_API = 1


@hookimpl
def augforge_augmenters() -> dict[str, str]:
    return {"paste": "augforge_paste.step:Paste", "segment": "augforge_paste.segment:Segment"}
