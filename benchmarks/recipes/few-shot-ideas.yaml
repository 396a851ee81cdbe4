# Can the few-shot recipe's model-labelled frames be put to better use?
seed: 0

data: {path: data/deeptrash, labelled: 50}

branches:
  original: {source: {annotated: true}, copies: 5}  # about a fifth of the rows beside any one of the others
  more_real: {source: {annotated: true}, copies: 13}  # with it, half
  footage:
    source: &frames {annotated: false}
    steps: [pseudo_label]
  strong:  # the teacher sees the frame as it is, and the student a harder view
    source: *frames
    steps:
      - pseudo_label
      - albumentations:
          transforms:
            - ColorJitter: {brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1, p: 0.8}
            - ToGray: {p: 0.2}
            - GaussianBlur: {sigma_limit: [0.1, 2], p: 0.5}
  pasted:  # crowds of small objects, which the 50 do not show
    source: *frames
    steps:
      - pseudo_label
      - paste: {p: 0.5, number: [1, 6], size: [0.05, 0.3]}

checks:
  - yolo:
      seeds: 1
      still_found: 0
      arms:
        half_real: [original, more_real, footage]
        strong: [original, strong]
        pasted: [original, pasted]
