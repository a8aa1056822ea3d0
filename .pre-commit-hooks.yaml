# Both judge whole datasets at every commit: a deleted image or an edited class list breaks files
# that did not change, and pre-commit passes neither deleted nor ignored files.
- id: detcheck
  name: detcheck
  description: Check VOC, YOLO, COCO, ICDAR and PaddleOCR datasets.
  entry: detcheck check --images-optional
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

- id: detcheck-fix
  name: detcheck fix
  description: Repair label files in place. `detcheck undo` restores them.
  entry: detcheck fix --in-place --images-optional --no-deep
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: "3.2.0"
