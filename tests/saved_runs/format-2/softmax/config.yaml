data:
  source: digits
  train: 100
  validation: 30
  test: 30
  split_seed: 0
  skip_unreadable: false
  encoding: utf-8
  grouping: lookalikes
augment: none
features: [{type: hog, orientations: 9, cell: 4, block: 2, norm: l2_hys}, {type: hue_histogram, bins: 25}]
preprocessing:
  subtract_mean: true
  scale: standard
  pca: none
  bias_trick: false
model:
  type: softmax
  class_weight: none
  reg: 0.04800677174072101
  penalty: l2
  solver: lbfgs
  tolerance: 2.0e-06
  max_steps: 1000
seed: 0
crossval:
  folds: 5
  split: stratified
  metric: accuracy
  grid: {}
