# DeepTrash (Tata et al.): about 3,000 frames of plastic under water, with one class.
#
#   augforge preview deeptrash --data PATH    look before you build; --fit also trains the GANs, which run reuses
#   augforge run deeptrash --data PATH --quick
#   augforge run deeptrash --data PATH
#
# Change any value without editing: --set branches.classical.copies=4

# Every random choice follows from the seed, so the same recipe and data give the same bytes.
seed: 0

data:
  path: data/deeptrash  # a folder or a zip; --data replaces it
  download: https://drive.google.com/drive/folders/1fsS_u2QpbRGynYkP6-D6cfvq8r0hpjXI
  # A third of the supplied validation split has a near-duplicate in train. augforge keeps the splits,
  # marks those images and leaves them out of its checks. For new splits that keep each video whole:
  # split: {train: 0.7, validation: 0.15, test: 0.15}

# The training split becomes the union of the branches. Held-out images are never changed.
branches:
  original: {}  # no steps: the training images, byte for byte

  classical:
    copies: 2  # outputs for each training image; `count: 1200` would give an exact total
    steps:
      # Any Albumentations transform, with its own arguments. A misspelt one is an error.
      - albumentations:
          transforms:
            - HorizontalFlip: {p: 0.5}
            # A rotated box holds the old one's inscribed ellipse. Borders stay black: a reflected
            # border would show objects that have no box, so augforge refuses it.
            - Affine: {scale: [0.9, 1.25], keep_ratio: true, rotate: [-15, 15], p: 0.8}
            - HueSaturationValue: {hue_shift_limit: 8, sat_shift_limit: 25, val_shift_limit: 0, p: 0.7}
            - RandomBrightnessContrast: {brightness_limit: 0.15, contrast_limit: 0.15, p: 1}
      # Plugins mix freely. Kornia works in batches, on a GPU if there is one.
      - kornia:
          p: 0.3  # any step takes a chance
          transforms:
            - RandomGaussianBlur: {kernel_size: [5, 5], sigma: [0.1, 2.0], p: 1}

  pasted:  # as in the recipe few-shot
    copies: 1
    steps:
      - albumentations:
          transforms:
            - HorizontalFlip: {p: 0.5}
            - VerticalFlip: {p: 0.3}
            - RandomRotate90: {p: 0.3}
      # Cuts out up to 400 objects with SAM 2.1, in about 2 minutes, and adds some to each image.
      - paste: {number: [2, 5], scale: [0.3, 1.3], position: anywhere, rotate: 180, stretch: 1.5}
      # The light and haze of another training image. `like:` could name any unlabelled footage.
      - water: {like: {branch: original, limit: 600}, p: 0.4}

  murky:
    count: 400
    steps:
      # Learns the look of the murkiest third of the training images. `target:` could name any unlabelled footage.
      # Objects are lifted out by their masks and put back, and an output in which one is hard to see is rejected.
      - cyclegan: {target: {look: murky}, train: {steps: 1500}}

  generated:
    count: 400
    steps:
      # New water, learnt from the parts of the frames that show no plastic. Its boxes are those of pasted objects.
      - dcgan: {backgrounds: true, size: 128, train: {steps: 2000}}
      - albumentations: {transforms: [{Resize: {height: 256, width: 256}}]}
      - paste: {number: [1, 3], size: [0.15, 0.5], rotate: 180, patches: 0}  # on plain water, a patch looks like an object

# These are the defaults. If a box is dropped while its object still shows, the output is drawn again.
boxes:
  min_visible: 0.2  # drop a box with less of its object in view
  min_size: 2  # or one cut to fewer pixels across

checks:
  # How far each branch is from real held-out images, and how close to its own sources. About 5 minutes.
  - fid: {features: inception-tv, crops: true}
  # Did it help to tell plastic from background? About 3 minutes.
  - classifier: {model: probe, seeds: 5}
  # Did it help a detector? Both arms get the same steps. About 30 minutes on two cores.
  # When you have settled on a recipe, score the test split once:
  #   augforge check runs/deeptrash --set checks.yolo.split=test
  - yolo: {seeds: 3}
