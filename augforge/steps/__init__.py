"""Small built-in steps. Like a third party's, they import only `augforge.plugin`."""

from augforge.plugin import hookimpl


@hookimpl
def augforge_augmenters() -> dict[str, str]:
    return {
        "filter": "augforge.steps.filter:Filter",
        "images": "augforge.steps.images:Images",
        "pseudo_label": "augforge.steps.pseudo_label:PseudoLabel",
    }
