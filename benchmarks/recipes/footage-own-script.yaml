# The footage recipe, judged by Ultralytics' own trainer and a stock yolo11n.yaml. Give it
# --script examples/training/ultralytics_script.py
seed: 0

data: {path: data/aquarium, labelled: 40}

branches:
  original: {share: 0.2}
  footage:
    source: {annotated: false}
    steps: [pseudo_label]

checks:
  - detection: {detector: {command: {arguments: [--size, 128]}}, still_found: 0}
