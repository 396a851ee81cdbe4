# UWCycleGAN (doi 10.3390/jmse10091289): hardware photographed in a lab, translated to look as if under water.
# Screws (Roboflow Universe, CC BY 4.0) stands in for the lab, and data/seabed, a folder of frames from RUIE
# (Dalian University of Technology), for the water. Any unlabelled underwater images will do.
#
#   augforge run uwcyclegan --data PATH
#
# The paper's settings need a GPU: its two fits took 18 and 22 hours on a V100, with ten times the images.
# On a CPU, remove the two `preset: paper` lines.
#
# The fid check compares each branch with the water. benchmarks/fid_table.py adds the paper's other pairs.
seed: 0

data:
  path: data/screws
  download: https://universe.roboflow.com/amv-ycxdl/screw-detection-hnff5

branches:
  original: {}

  classical:  # the paper's baseline
    copies: 3
    steps:
      - albumentations:
          transforms:
            - Rotate: {limit: 15, p: 0.5}
            - HorizontalFlip: {p: 0.5}
            - HueSaturationValue: {hue_shift_limit: 0, sat_shift_limit: 60, val_shift_limit: 0, p: 1}
            - RandomBrightnessContrast: {brightness_limit: 0.25, contrast_limit: 0, p: 1}
            - GaussNoise: {std_range: [0.01, 0.05], p: 0.5}
            - ToGray: {p: 0.25}

  frames:
    steps:
      - cyclegan:
          preset: paper
          target: {path: data/seabed, limit: 250}  # the other images are left for the fid check

  crops:
    copies: 2
    steps:
      - cyclegan:
          preset: paper
          target: {path: data/seabed, limit: 250}
          crops: true
          size: 128
          train: {batch: 8}

checks:
  - fid: {features: inception-tv, reference: data/seabed}
  - classifier:
      model: cnn
      arms:
        frames: [original, frames]
        crops: [original, crops]
        classical: [original, classical]
  # The paper asks only whether the lab's detector still finds the objects in translated frames, which needs one seed.
  - yolo: {seeds: 1, arms: {frames: [original, frames]}}
