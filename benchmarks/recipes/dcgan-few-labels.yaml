# PGAN's claim, where there is room to gain: do generated frames help a detector that has 50 labelled images?
seed: 0

data:
  path: data/deeptrash
  labelled: 50

branches:
  original: {source: {annotated: true}, copies: 5}

  taught:  # it learns from every frame, labelled or not
    count: 750
    steps:
      - dcgan: {size: 128, condition: look}
      - &enlarge {albumentations: {transforms: [{Resize: {height: 256, width: 256}}]}}
      - pseudo_label

  pasted:  # it learns from the 50 alone, since only their backgrounds are known
    count: 750
    steps:
      - dcgan: {backgrounds: true, size: 128, train: {steps: 2000}}
      - *enlarge
      - paste: {number: [1, 3], size: [0.15, 0.5], rotate: 180, patches: 0}

checks:
  - yolo:
      arms: {taught: [original, taught], pasted: [original, pasted]}
