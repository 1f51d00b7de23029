data:
  source: digits
  train: 100
  validation: null
  test: 30
  image_size: null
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
  type: majority
seed: 0
crossval:
  folds: 5
  split: stratified
  grid: {}
