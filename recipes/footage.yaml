# Can 40 labelled images and some footage make a detector? Aquarium (Roboflow, CC BY 4.0), with the labels of all
# but 40 training images hidden.
#
#   augforge run footage --data PATH
seed: 0

data:
  path: data/aquarium  # a folder or a zip; --data replaces it
  download: https://public.roboflow.com/object-detection/aquarium
  labelled: 40

branches:
  original: {share: 0.2}
  footage:
    source: {annotated: false}
    steps: [pseudo_label]

checks:
  - yolo
