# The same work as baselines/kornia_script.py.
branches:
  kornia:
    steps:
      - kornia:
          transforms:
            - RandomHorizontalFlip: {p: 0.5}
            - RandomAffine: {degrees: 15, scale: [0.9, 1.1], p: 1}
            - RandomBrightness: {brightness: [0.8, 1.2], p: 1}
            - RandomGaussianBlur: {kernel_size: [5, 5], sigma: [0.1, 2.0], p: 0.3}
