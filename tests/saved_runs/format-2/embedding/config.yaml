data:
  source: digits
  train: 20
  test: 4
  split_seed: 0
  skip_unreadable: false
  encoding: utf-8
  grouping: lookalikes
augment: none
features: [{type: embedding, model: facebook/dinov2-small, size: 140, crop: none, precision: float32,
    patch_mean: true}]
preprocessing:
  subtract_mean: true
  scale: standard
  pca:
    components: 4
    whiten: true
  bias_trick: false
model:
  type: softmax
  class_weight: none
  reg: 0.14247990481200348
  penalty: l2
  solver: lbfgs
  tolerance: 2.0e-06
  max_steps: 1000
seed: 0
crossval:
  folds: 5
  split: stratified
  metric: accuracy
  grid: {}
