data:
  source: /tmp/sets2/pets
  train: 30
  validation: 7
  image_size: 4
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
  type: knn
  class_weight: none
  k: 1
  metric: l2
  weights: uniform
  tie_break: lowest_label
seed: 0
crossval:
  folds: 5
  split: stratified
  metric: accuracy
  grid: {}
