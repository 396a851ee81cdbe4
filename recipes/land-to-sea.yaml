# Can a detector find plastic under water, if its only labels were made on land? The UWCycleGAN paper left this open.
#
#   augforge run land-to-sea
#
# It reads three folders:
#   data/litter      AquaTrash (Panwar et al.; images from TACO, CC BY 4.0): the only labels that anything learns from
#   data/deeptrash   DeepTrash (Tata et al.): its held-out splits are the test, and its training frames lend their look
#   data/seabed      frames from RUIE (Dalian University of Technology), or any underwater images without litter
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
      - cyclegan: {target: *site, restore: 0.9}

  pseudo:  # real frames, with the boxes of a detector that has learnt from the synthetic ones
    count: 1000
    steps:
      - images: {path: "data/deeptrash:train"}
      - pseudo_label: {teacher: ultralytics, learn_from: [water, paste], confidence: 0.3, doubt: 0.2}

# Only the mix is scored. The other branches are there to compare, as further `arms`. To leave them out, and save
# 20 minutes: --set branches.classical=null --set branches.cyclegan=null --set branches.pseudo=null
checks:
  - yolo:
      seeds: 5  # 35 to 50 minutes on two cores
      arms:
        mix: [original, water, paste]
