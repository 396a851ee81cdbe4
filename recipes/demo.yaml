# The built-in scenes: no download but pretrained weights. Try `augforge preview demo` too.
seed: 0
data: demo

branches:
  original: {}
  classical:
    copies: 2
    steps:
      - albumentations:
          transforms:
            - HorizontalFlip: {p: 0.5}
            - Affine: {scale: [0.95, 1.3], keep_ratio: true, rotate: [-12, 12], p: 0.9}
            - HueSaturationValue: {hue_shift_limit: 8, sat_shift_limit: 25, val_shift_limit: 15, p: 1}
  murky:
    copies: 1
    steps:
      - albumentations:
          transforms:
            - RandomResizedCrop: {size: [240, 320], scale: [0.5, 1], ratio: [1.25, 1.4]}
      - kornia:
          transforms:
            - RandomGaussianBlur: {kernel_size: [5, 5], sigma: [0.4, 1.4], p: 1}
            - RandomSaturation: {saturation: [0.5, 1], p: 0.7}
            - RandomGaussianNoise: {std: 0.015, p: 0.5}
  pasted:
    steps:
      - paste: {masks: grabcut, bank: 30, rotate: 180}  # the default, sam, cuts better and needs a download
      - water: {p: 0.5}
  # Both GANs train for seconds here, not the minutes that they need, so these two branches are only sketches.
  cyclegan-sketch:
    count: 80
    steps:
      - cyclegan: {target: {look: murky}, masks: grabcut, size: 120, patch: 64, width: 16, train: {steps: 150}}
  dcgan-sketch:
    count: 40
    steps:
      - dcgan: {size: 32, width: 16, train: {steps: 400}}

checks:
  - fid: {features: inception-tv}
  - classifier: {model: probe, seeds: 5}
