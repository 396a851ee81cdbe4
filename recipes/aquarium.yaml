# Aquarium (Roboflow, CC BY 4.0): 638 photographs with seven unbalanced classes and many small objects.
#
#   augforge run aquarium --data PATH
seed: 0

data:
  path: data/aquarium  # the YOLO export, as a folder or a zip; --data replaces it
  download: https://public.roboflow.com/object-detection/aquarium

branches:
  original: {}
  classical:
    copies: 2
    steps:
      - albumentations:
          transforms:
            - HorizontalFlip: {p: 0.5}
            # The objects are small already, so nothing is shrunk or blurred.
            - Affine: {scale: [1.0, 1.4], keep_ratio: true, rotate: [-10, 10], p: 0.8}
            - HueSaturationValue: {hue_shift_limit: 8, sat_shift_limit: 25, val_shift_limit: 0, p: 0.7}
            - RandomBrightnessContrast: {brightness_limit: 0.15, contrast_limit: 0.15, p: 1}

  pasted:
    copies: 3
    steps:
      # Starfish and stingrays are 2% and 4% of the boxes. Here every class gets a tenth.
      # It does not lift them, and may cost the others: see the manual's Results. To leave it out:
      #   --set branches.pasted=null
      - paste: {balance: 0.1, bank: 150, scale: [0.6, 1.4], match: [0.2, 0.8], opacity: [0.9, 1], blend: [sharp, feather]}

checks:
  - fid: {features: inception-tv}
  - classifier: {model: probe, seeds: 5}
  - yolo: {seeds: 3}  # about 30 minutes on two cores
