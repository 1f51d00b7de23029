data:
  source: digits
  train: 100
  validation: 20
  test: 30
  image_size: null
  split_seed: 0
  skip_unreadable: false
augment: none
features: [{type: hog, orientations: 9, cell: null, block: 2, norm: l2_hys}, {type: hue_histogram, bins: 25}]
preprocessing:
  subtract_mean: true
  scale: standard
  pca: null
  bias_trick: false
model:
  type: softmax
  reg: null
  reg_factor: 1.0
  penalty: l2
  learning_rate: null
  batch_size: 200
  epochs: null
  steps: null
  sampling: shuffle
  momentum: 0.9
  schedule: auto
  rate_decay: 1.0
  weight_decay: 0.0
  init_scale: null
  early_stopping: false
  patience: 5
  stopping_fraction: 0.1
  solver: auto
  tolerance: null
  max_steps: 1000
seed: 0
crossval:
  folds: 5
  split: stratified
  grid: {}
