data:
  source: digits
  train: 100
  validation: null
  test: 30
  image_size: null
  split_seed: 0
  skip_unreadable: false
augment: none
features: [{type: patches, filters: 8, size: null, dictionary: kmeans, regions: 2, threshold: 0.5, mirror: false,
    shrink: null}]
preprocessing:
  subtract_mean: true
  scale: standard
  pca: null
  bias_trick: false
model:
  type: ridge
  reg: null
  reg_factor: 1.0
seed: 0
crossval:
  folds: 5
  split: stratified
  grid: {}
