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
  subtract_mean: false
  scale: none
  pca: none
  bias_trick: false
model:
  type: convnet
  class_weight: none
  widths: [16]
  epochs: 10
  views: 3
  shift: 1
  batch_size: 64
  learning_rate: 0.4
seed: 0
crossval:
  folds: 5
  split: stratified
  metric: accuracy
  grid: {}
