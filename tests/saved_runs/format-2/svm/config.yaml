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
  pca: none
  bias_trick: false
model:
  type: svm
  class_weight: none
  reg: 0.07762415866281928
  penalty: l2
  learning_rate: 0.025883247478015802
  precondition: true
  batch_size: 200
  epochs: 4
  sampling: shuffle
  momentum: 0.9
  schedule: cosine
  rate_decay: 1.0
  weight_decay: 0.0
  early_stopping: false
  init_scale: 0.0
  solver: adam
  delta: 1.0
seed: 0
crossval:
  folds: 5
  split: stratified
  metric: accuracy
  grid: {}
