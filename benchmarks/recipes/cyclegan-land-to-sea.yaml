# UWCycleGAN's open question: do translated land photographs train better models for the real sea?
seed: 0

data:
  path: data/deeptrash
  train: {path: data/litter, classes: {"*": trash_plastic}}

branches:
  original: {}
  translated:
    copies: 3
    steps:
      - cyclegan: {target: {path: "data/deeptrash:train", limit: 600}}

checks:
  - classifier: {model: probe, seeds: 5}
  - yolo
