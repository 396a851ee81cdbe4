data: {path: demo, limit: {train: 80, validation: 40, test: 2}}
branches:
  original: {}
  blurred:
    copies: 2
    steps:
      - albumentations: {transforms: [{Affine: {rotate: [-12, 12], p: 1}}]}
      - kornia: {transforms: [{RandomGaussianBlur: {kernel_size: [5, 5], sigma: [0.4, 1.4], p: 1}}]}
  generated:
    count: 20
    steps:
      - dcgan: {size: 32, width: 16, train: {steps: 40}}
checks:
  - fid: {n: 12}
  - yolo: {seeds: 1, steps: 20, still_found: 0}
