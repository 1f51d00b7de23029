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
features: [{type: patches, filters: 8, size: 3, dictionary: kmeans, regions: 2, threshold: 0.5, mirror: false,
    shrink: 1}]
preprocessing:
  subtract_mean: true
  scale: standard
  pca: none
  bias_trick: false
model:
  type: ridge
  class_weight: none
  reg: 0.15176791743171247
seed: 0
crossval:
  folds: 5
  split: stratified
  metric: accuracy
  grid: {}
