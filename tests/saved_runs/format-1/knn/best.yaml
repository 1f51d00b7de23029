data:
  source: digits
  train: 100
  validation: null
  test: 30
  image_size: null
  split_seed: 0
  skip_unreadable: false
augment: flip
features: [{type: pixels}]
preprocessing:
  subtract_mean: false
  scale: none
  pca: null
  bias_trick: false
model:
  type: knn
  k: 1
  metric: l2
  weights: uniform
  tie_break: lowest_label
seed: 0
crossval:
  folds: 5
  split: stratified
  grid: {}
