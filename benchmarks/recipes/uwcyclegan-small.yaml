# The uwcyclegan recipe in about 25 minutes on two cores.
seed: 0

data:
  path: data/screws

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
      - cyclegan: {target: &water {path: data/seabed, limit: 250}, restore: 0.92, train: {steps: 3000, boxes: 2.5}}

  crops:
    copies: 2
    steps:
      - cyclegan: {target: *water, crops: true, size: 128, train: {steps: 500}}

checks:
  - fid: {features: inception-tv, reference: data/seabed}
  - classifier:
      model: probe
      arms: {frames: [original, frames], crops: [original, crops], classical: [original, classical]}
  - yolo: {seeds: 1, steps: 300, arms: {frames: [original, frames]}}
