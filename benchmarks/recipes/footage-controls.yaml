# What else could be done with the footage recipe's 40 labelled images?
seed: 0

data: {path: data/aquarium, labelled: 40}

branches:
  original: {copies: 2}  # about a fifth of the rows beside any one of the others
  footage:
    source: {annotated: false}
    steps: [pseudo_label]
  self_taught:  # the check's own detector, at about the threshold of its best F1 on validation
    source: {annotated: false}
    steps: [{pseudo_label: {teacher: ultralytics, confidence: 0.25}}]
  pasted:
    source: {annotated: true}
    copies: 9
    steps: [paste]

checks:
  - yolo:
      seeds: 1
      still_found: 0
      arms:
        self_taught: [original, self_taught]
        paste: [original, pasted]
        teacher_and_paste: [original, footage, pasted]
