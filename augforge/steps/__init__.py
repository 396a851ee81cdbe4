"""Steps that are built on the core's own networks and codecs, announced through the usual hook."""

from augforge.plugin import hookimpl


@hookimpl
def augforge_augmenters() -> dict[str, str]:
    return {
        "filter": "augforge.steps.filter:Filter",
        "images": "augforge.steps.images:Images",
        "pseudo_label": "augforge.steps.pseudo_label:PseudoLabel",
    }
