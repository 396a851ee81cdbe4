# Can 50 labelled images and some footage find more plastic? DeepTrash (Tata et al.), with the labels of all but 50
# training images hidden.
#
#   augforge run few-shot --data PATH
seed: 0

data:
  path: data/deeptrash  # a folder or a zip; --data replaces it
  download: https://drive.google.com/drive/folders/1fsS_u2QpbRGynYkP6-D6cfvq8r0hpjXI
  labelled: 50

branches:
  original: {source: {annotated: true}, copies: 5}  # about a fifth of the rows
  pasted:
    source: {annotated: false}
    steps:
      - pseudo_label
      - paste: {p: 0.5, number: [1, 6], size: [0.05, 0.3]}  # crowds of small objects, which the 50 do not show

checks:
  - yolo
