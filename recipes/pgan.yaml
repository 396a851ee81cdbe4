# PGAN (Gautam Tata): a DCGAN on DeepTrash's frames, with the published networks and settings.
#
#   augforge run pgan --data PATH
#
# Its 300 epochs are 4,500 steps, one to two hours on two cores. For a version of about 15 minutes, with the
# preset that suits small datasets and little time:
#
#   --set branches.generated.steps.dcgan.preset=small
seed: 0

data:
  path: data/deeptrash  # a folder or a zip; --data replaces it
  download: https://drive.google.com/drive/folders/1fsS_u2QpbRGynYkP6-D6cfvq8r0hpjXI

images: {format: png}  # at 64 px, JPEG's blocks are as large as the objects

branches:
  original: {}
  generated:
    count: 1200
    steps:
      # These frames are not annotated, so detectors and detection exports leave them out.
      - dcgan: {preset: pgan}

checks:
  - fid: {features: inception-tv, size: 64}  # real frames are shrunk to the samples' size
