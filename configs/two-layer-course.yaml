# Expect 50.7% on the test set; published: over 48% (CS231n, validation).
# The course's net: unscaled pixels, small random weights, no dropout, and plain SGD with a decaying rate.
data:
  source: cifar10
  validation: 1000
preprocessing:
  subtract_mean: true
  scale: none
  pca: none
model:
  type: two_layer
  hidden: 100
  dropout: 0
  reg: 0.1
  solver: sgd
  learning_rate: 1.0e-3
  rate_decay: 0.95
  batch_size: 200
  epochs: 10
  sampling: replacement
  init_scale: 1.0e-4
crossval:
  folds: holdout
  grid:
    model.learning_rate: [5.0e-4, 1.0e-3]
    model.reg: [0.05, 0.1, 0.25]
