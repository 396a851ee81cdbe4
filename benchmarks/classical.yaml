# The baseline scripts read their transforms from here too.
branches:
  classical:
    copies: 4
    steps:
      - albumentations:
          transforms:
            - HorizontalFlip: {p: 0.5}
            - Affine:
                {scale: [0.9, 1.1], translate_percent: [-0.05, 0.05], rotate: [-15, 15], rotate_method: ellipse, p: 1}
            - HueSaturationValue: {p: 1}
            - RandomBrightnessContrast: {p: 1}
            - GaussianBlur: {p: 0.3}
