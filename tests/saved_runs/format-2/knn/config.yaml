data:
  source: digits
  train: 100
  test: 30
  split_seed: 0
  skip_unreadable: false
  encoding: utf-8
  grouping: lookalikes
augment: flip
features: [{type: pixels}]
preprocessing:
  subtract_mean: false
  scale: none
  pca: none
  bias_trick: false
model:
  type: knn
  class_weight: balanced
  metric: l2
  weights: uniform
  tie_break: lowest_label
  k: 1
seed: 0
crossval:
  folds: 5
  split: stratified
  metric: accuracy
  grid:
    model.k: [1, 3]
