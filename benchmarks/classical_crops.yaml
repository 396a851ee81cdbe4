# Shares no transform with classical.yaml.
branches:
  classical:
    copies: 4
    steps:
      - albumentations:
          transforms:
            - RandomResizedCrop: {size: [416, 416], scale: [0.6, 1], p: 1}
            - VerticalFlip: {p: 0.5}
            - Rotate: {limit: 20, rotate_method: ellipse, p: 0.7}
            - ColorJitter: {p: 0.8}
            - RandomGamma: {p: 0.5}
            - Sharpen: {p: 0.3}
