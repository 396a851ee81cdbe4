# Can a detector find plastic under water, if its only labels were made on land? The UWCycleGAN paper left this open.
#
#   augforge run land-to-sea
#
# It reads three folders:
#   data/litter      AquaTrash (Panwar et al.; images from TACO, CC BY 4.0): the only labels that anything learns from
#   data/deeptrash   DeepTrash (Tata et al.): its held-out splits are the test, and its training frames are the footage
#   data/seabed      frames from RUIE (Dalian University of Technology), or any underwater images without litter
seed: 0

data:
  path: data/deeptrash
  download: https://drive.google.com/drive/folders/1fsS_u2QpbRGynYkP6-D6cfvq8r0hpjXI
  train: {path: data/litter, classes: {"*": trash_plastic}}

branches:
  original: {}

  water:
    steps:
      # Objects under water come in more sizes than those on land.
      - albumentations: {transforms: [{RandomResizedCrop: {size: [320, 320], scale: [0.12, 1], ratio: [0.7, 1.8]}}]}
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

  pseudo:  # real frames, with the boxes of a teacher that has learnt from the synthetic ones
    source: "data/deeptrash:train"
    copies: 2
    steps:
      # Thresholds from the land photographs would say nothing about the sea, so this one is set by hand.
      - pseudo_label: {learn_from: [water, paste], confidence: 0.5}

checks:
  - yolo
