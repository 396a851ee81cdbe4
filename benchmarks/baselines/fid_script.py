"""pytorch-fid's own path, on the weights of `inception-tv`. Usage: fid_script.py WEIGHTS DEVICE REFERENCE FOLDER..."""

import multiprocessing
import sys
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import torchvision
from pytorch_fid import fid_score, inception
from safetensors.torch import load_file
from scipy.linalg import sqrtm

WEIGHTS, DEVICE, REFERENCE, *FOLDERS = sys.argv[1:]
multiprocessing.set_start_method("fork")  # its loader's workers then import nothing again

# SciPy 1.18 dropped the argument that pytorch-fid passes.
fid_score.linalg = SimpleNamespace(sqrtm=lambda matrix, disp=True: sqrtm(matrix) if disp else (sqrtm(matrix), None))
network = torchvision.models.inception_v3(aux_logits=False, init_weights=False)
network.load_state_dict(load_file(WEIGHTS))
with (
    patch.object(inception, "_inception_v3", return_value=network),
    patch.object(fid_score, "InceptionV3", partial(inception.InceptionV3, use_fid_inception=False)) as swapped,
):
    swapped.BLOCK_INDEX_BY_DIM = inception.InceptionV3.BLOCK_INDEX_BY_DIM
    for folder in FOLDERS:
        print(fid_score.calculate_fid_given_paths([folder, REFERENCE], 50, DEVICE, 2048, num_workers=2))
