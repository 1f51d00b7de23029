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
features: [{type: pixels}]
preprocessing:
  subtract_mean: true
  scale: range
  pca:
    components: 12
    whiten: true
  bias_trick: false
model:
  type: two_layer
  class_weight: none
  reg: 0.0375
  penalty: l2
  learning_rate: 0.004124122863013348
  precondition: true
  batch_size: 200
  epochs: 20
  sampling: shuffle
  momentum: 0.9
  schedule: cosine
  rate_decay: 1.0
  weight_decay: 0.0
  early_stopping: false
  hidden: 8
  loss: softmax
  dropout: 0.2
  init_scale: fan_in
  penalty_units: preconditioned
  solver: adam
seed: 0
crossval:
  folds: 5
  split: stratified
  metric: accuracy
  grid: {}
