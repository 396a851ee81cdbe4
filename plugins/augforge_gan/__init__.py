"""A DCGAN that makes samples and a CycleGAN that translates them, both trained on the user's data."""

from augforge.plugin import hookimpl

AUGFORGE_API = 1


@hookimpl
def augforge_augmenters() -> dict[str, str]:
    return {"dcgan": "augforge_gan.dcgan.step:Dcgan", "cyclegan": "augforge_gan.cyclegan.step:CycleGan"}
