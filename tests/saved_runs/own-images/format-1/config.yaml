data:
  source: /tmp/sets/pets
  train: 30
  validation: 7
  test: null
  image_size: 4
  split_seed: 0
  skip_unreadable: false
augment: none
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
