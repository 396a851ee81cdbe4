# Which synthetic branch carries land-to-sea's gain? It reads the same three folders as that recipe.
seed: 0

data:
  path: data/deeptrash
  download: https://drive.google.com/drive/folders/1fsS_u2QpbRGynYkP6-D6cfvq8r0hpjXI
  train: {path: data/litter, classes: {"*": trash_plastic}}

branches:
  original: {}

  classical:
    copies: 2
    steps:
      - &zoom  # objects under water come in more sizes than those on land
        albumentations: {transforms: [{RandomResizedCrop: {size: [320, 320], scale: [0.12, 1], ratio: [0.7, 1.8]}}]}
      - albumentations:
          transforms:
            - HorizontalFlip: {p: 0.5}
            - HueSaturationValue: {hue_shift_limit: 20, sat_shift_limit: 40, val_shift_limit: 0, p: 0.7}
            - RandomBrightnessContrast: {brightness_limit: 0.2, contrast_limit: [-0.5, 0.1], p: 1}
            - GaussianBlur: {sigma_limit: [0.3, 1.5], p: 0.3}

  water:
    steps:
      - *zoom
      - water: {like: &site {path: "data/deeptrash:train", limit: 600}, bubbles: 0.3, captions: 0.3}

  paste:
    count: 2000
    steps:
      - images: {path: data/seabed, empty: true}
      - albumentations:
          transforms:
            - RandomResizedCrop: {size: [320, 320], scale: [0.05, 1], ratio: [0.75, 1.8]}
            - HorizontalFlip: {p: 0.5}
      - water: {like: *site, caustics: 0.2, bubbles: 0.4, captions: 0.4}
      # Much plastic under water is large and clear, and little on land is.
      - paste: {p: 0.6, number: 1, size: [0.25, 0.65], blend: [clear, clear, through], opacity: [0.4, 1],
                match: 1, rotate: 180, stretch: 1.8, patches: 0}
      - paste: {p: 0.7, number: [1, 2], size: [0.07, 0.6], opacity: [0.3, 0.8],
                match: [0.8, 1], rotate: 180, stretch: 1.5, patches: [0, 1]}

  cyclegan:
    steps:
      - *zoom
      - cyclegan: {target: *site}

checks:
  - yolo:
      seeds: 2
      arms:
        classical: [original, classical]
        water: [original, water]
        cyclegan: [original, cyclegan]
        paste: [original, paste]
        mix: [original, water, paste]
