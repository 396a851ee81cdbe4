"""Built-in steps, and the default teacher. Like a third party's, they import only `augforge.plugin`."""

from augforge.plugin import hookimpl


@hookimpl
def augforge_augmenters() -> dict[str, str]:
    return {
        "filter": "augforge.steps.filter:Filter",
        "images": "augforge.steps.images:Images",
        "mixup": "augforge.steps.mixing:Mixup",
        "mosaic": "augforge.steps.mixing:Mosaic",
        "pseudo_label": "augforge.steps.pseudo_label.step:PseudoLabel",
    }


@hookimpl
def augforge_detectors() -> dict[str, str]:
    return {"dinov2": "augforge.steps.dinov2.detector:Dinov2", "fused": "augforge.steps.fused:Fused"}
