"""torchvision's v2 transforms as an augforge step."""

from augforge.plugin import hookimpl

AUGFORGE_API = 1


@hookimpl
def augforge_augmenters() -> dict[str, str]:
    # By name, so that recipes without this step do not import torch.
    return {"torchvision": "augforge_torchvision.step:Torchvision"}
