"""Import Albumentations without its update check and without torch."""

import os
import sys

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

_TENSORS = "albumentations.pytorch"

if "torch" in sys.modules or "albumentations" in sys.modules:
    import albumentations
else:
    # ToTensorV2 is all that it needs torch for, and torch would cost each worker seconds and 500 MB.
    sys.modules[_TENSORS] = None  # type: ignore[assignment]
    try:
        import albumentations
    finally:
        del sys.modules[_TENSORS]

    def _on_demand(name: str) -> object:
        """Keep `A.ToTensorV2` working for the program that called augforge."""
        if not name.startswith("ToTensor"):
            raise AttributeError(f"module 'albumentations' has no attribute {name!r}")
        from albumentations.pytorch import transforms

        return getattr(transforms, name)

    albumentations.__getattr__ = _on_demand

A = albumentations
