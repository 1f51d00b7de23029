data:
  source: digits
  train: 100
  test: 30
  split_seed: 0
  skip_unreadable: false
  encoding: utf-8
  grouping: lookalikes
augment: none
features: [{type: pixels}]
preprocessing:
  subtract_mean: false
  scale: none
  pca: none
  bias_trick: false
model:
  type: majority
  class_weight: none
seed: 0
crossval:
  folds: 5
  split: stratified
  metric: accuracy
  grid: {}
