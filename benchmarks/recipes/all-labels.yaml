# What all of a dataset's true labels give. Only its baseline is of interest.
data: data/deeptrash

branches:
  original: {}

checks:
  - yolo: {split: test}
