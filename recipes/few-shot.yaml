# What can be made of only 100 labelled images? A seeded 100 of DeepTrash's (Tata et al.) are all that any step sees.
#
#   augforge run few-shot --data PATH
#
# No other mix is clearly better on validation, and its verdict is inconclusive: see the manual's Results.
# The 100 touch many of the videos that the held-out images come from. For a harder case, hold whole videos out:
#
#   --set "data.split={pattern: 'vid_\d+'}"
seed: 0

data:
  path: data/deeptrash  # a folder or a zip; --data replaces it
  download: https://drive.google.com/drive/folders/1fsS_u2QpbRGynYkP6-D6cfvq8r0hpjXI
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
  - yolo: {seeds: 5}  # 30 to 50 minutes on two cores
