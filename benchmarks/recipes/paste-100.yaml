# Does pasting help a detector that has 100 labelled DeepTrash images, and no footage?
seed: 0

data:
  path: data/deeptrash
  limit: 100

branches:
  original: {}
  pasted:
    copies: 12
    steps:
      - albumentations:
          transforms:  # things that drift have no upright
            - HorizontalFlip: {p: 0.5}
            - VerticalFlip: {p: 0.3}
            - RandomRotate90: {p: 0.3}
      - paste: {number: [2, 5], scale: [0.3, 1.3], position: anywhere, rotate: 180, stretch: 1.5}
      - water: {like: {branch: original}, p: 0.4}

checks:
  - yolo: {seeds: 5}
