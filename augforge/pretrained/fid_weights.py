"""The weights of the published FID network, which come from pytorch-fid's GitHub release."""

from pathlib import Path

from augforge.cache import cache_dir
from augforge.errors import OptionError

FID_WEIGHTS_FILE = "pt_inception-2015-12-05-6726825d.pth"


def fid_weights() -> Path:
    """pytorch-fid's published weights. A copy that pytorch-fid itself downloaded will do."""
    import torch
    from pytorch_fid import inception

    ours = cache_dir("weights") / FID_WEIGHTS_FILE
    for path in (ours, Path(torch.hub.get_dir(), "checkpoints", FID_WEIGHTS_FILE)):
        if path.is_file():
            return path
    try:
        torch.hub.download_url_to_file(inception.FID_WEIGHTS_URL, str(ours), hash_prefix=ours.stem[-8:])
    except (OSError, RuntimeError) as error:
        raise OptionError(
            f"the inception-fid weights could not be downloaded ({error}). Save {inception.FID_WEIGHTS_URL} "
            f"as {ours}, or use the inception-tv features, whose values differ."
        ) from error
    return ours
