site_name: augforge
site_description: Augment a small detection dataset, keep its boxes right, and learn whether it helped.
theme:
  name: material
  font: false # or every reader's browser would ask Google for it
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
  features: [content.code.copy, navigation.sections]
markdown_extensions: [pymdownx.superfences]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - First run: index.md
  - From a video to a detector: video.md
  - Your own data: data.md
  - Polygons, keypoints and oriented boxes: shapes.md
  - Recipes: recipes.md
  - Augmenters: augmenters.md
  - Paste and water: synthesis.md
  - Unlabelled footage: footage.md
  - GANs: gans.md
  - Reading the verdict: verdict.md
  - Browsing: browsing.md
  - Reviewing and correcting: reviewing.md
  - With your own training code: own-code.md
  - Cores, clusters, faults and the cache: running.md
  - Writing a plugin: plugins.md
  - Results: results.md
  - Performance: performance.md
  - Limits and licences: limits.md
  - Reference:
      - Commands: reference/commands.md
      - Options: reference/options.md
      - Data formats: reference/formats.md
      - The run folder: reference/run-folder.md
  - Architecture: architecture.md
  - Contributing: contributing.md
