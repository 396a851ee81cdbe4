"""Both libraries' geometric transforms, by what they do to a rectangle."""

import pytest

STRAIGHT = {
    "albumentations": [
        {"HorizontalFlip": {}},
        {"VerticalFlip": {}},
        {"Transpose": {}},
        {"RandomRotate90": {}},
        {"D4": {}},
        {"RandomCrop": {"height": 50, "width": 70}},
        {"RandomCrop": {"height": 150, "width": 70, "pad_if_needed": True, "pad_position": "random"}},
        {"CenterCrop": {"height": 51, "width": 70}},
        {"Crop": {"x_min": 9, "y_min": 4, "x_max": 88, "y_max": 55}},
        {"RandomCropFromBorders": {}},
        {"BBoxSafeRandomCrop": {}},
        {"AtLeastOneBBoxRandomCrop": {"height": 50, "width": 70}},
        {"RandomSizedBBoxSafeCrop": {"height": 60, "width": 70}},
        {"RandomResizedCrop": {"size": [70, 90], "scale": [0.4, 1]}},
        {"RandomSizedCrop": {"min_max_height": [50, 60], "size": [70, 90]}},
        {"CropAndPad": {"px": [-12, 15]}},
        {"CropAndPad": {"percent": [-0.1, 0.2], "keep_size": False}},
        {"Pad": {"padding": [3, 9, 14, 0]}},
        {"PadIfNeeded": {"min_height": 170, "min_width": 190, "position": "random"}},
        {"Resize": {"height": 131, "width": 77}},
        {"RandomScale": {"scale_limit": 0.5}},
        {"LongestMaxSize": {"max_size": 83}},
        {"SmallestMaxSize": {"max_size": 131}},
        {"Affine": {"translate_percent": [-0.3, 0.3], "scale": [0.7, 1.5]}},
        {"Affine": {"translate_px": [-20, 20], "scale": [0.7, 1.5], "fit_output": True}},
        {"ShiftScaleRotate": {"rotate_limit": 0, "shift_limit": 0.2}},
    ],
    "kornia": [
        {"RandomHorizontalFlip": {}},
        {"RandomVerticalFlip": {}},
        {"RandomRotation90": {"times": [2, 2]}},
        {"RandomCrop": {"size": [50, 70]}},
        {"RandomCrop": {"size": [50, 70], "padding": [9, 4], "cropping_mode": "resample"}},
        {"RandomCrop": {"size": [150, 70], "pad_if_needed": True}},
        {"CenterCrop": {"size": [51, 70]}},
        {"RandomResizedCrop": {"size": [70, 90], "scale": [0.4, 1]}},
        {"PadTo": {"size": [170, 190]}},
        {"Resize": {"size": [131, 77]}},
        {"LongestMaxSize": {"max_size": 83}},
        {"SmallestMaxSize": {"max_size": 131}},
        {"RandomTranslate": {"translate_x": [-0.3, 0.3], "translate_y": [-0.3, 0.3]}},
        {"RandomAffine": {"degrees": 0, "translate": [0.3, 0.3], "scale": [0.7, 1.5]}},
    ],
}
ROTATED = {
    "albumentations": [
        {"Rotate": {"limit": 180}},
        {"Rotate": {"limit": 20, "crop_border": True}},
        {"SafeRotate": {"limit": 180}},
        {"Affine": {"rotate": [-180, 180], "shear": [-15, 15], "scale": [0.8, 1.2]}},
        {"Affine": {"rotate": [-180, 180], "fit_output": True}},
        {"ShiftScaleRotate": {"rotate_limit": 180}},
        {"Perspective": {}},
        {"Perspective": {"keep_size": False, "fit_output": True}},
    ],
    "kornia": [
        {"RandomRotation": {"degrees": 180}},
        {"RandomAffine": {"degrees": 180, "shear": 15, "scale": [0.8, 1.2]}},
        {"RandomShear": {"shear": [-20, 20]}},
        {"RandomPerspective": {"distortion_scale": 0.3}},
    ],
}
WARPED = {
    "albumentations": [
        {"ElasticTransform": {"alpha": 80, "sigma": 10}},
        {"GridDistortion": {}},
        {"OpticalDistortion": {"distort_limit": 0.3}},
        {"ThinPlateSpline": {"scale_range": [0.05, 0.15]}},
        {"GridElasticDeform": {"num_grid_xy": [4, 4], "magnitude": 4}},
        {"PiecewiseAffine": {}},
    ],
    "kornia": [{"RandomElasticTransform": {"alpha": [0.3, 0.3]}}, {"RandomThinPlateSpline": {"scale": 0.1}}],
}


def cases(table):
    return pytest.mark.parametrize(
        ("plugin", "transform"),
        [pytest.param(plugin, each, id=f"{plugin}-{next(iter(each))}") for plugin in table for each in table[plugin]],
    )


def always(transform):
    ((name, arguments),) = transform.items()
    return {name: arguments if name == "PadTo" else {**arguments, "p": 1}}
