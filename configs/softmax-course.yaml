# Expect 33.0% on the test set.
# The course's softmax, to the letter: unscaled pixels, the bias trick and 1,500 steps of plain SGD.
data:
  source: cifar10
  validation: 1000
preprocessing:
  subtract_mean: true
  scale: none
  bias_trick: true
model:
  type: softmax
  reg: 2.5e+4
  solver: sgd
  learning_rate: 1.0e-7
  batch_size: 200
  steps: 1500
  sampling: replacement
  init_scale: 0.001
crossval:
  folds: holdout
  grid:
    model.learning_rate: [3.0e-8, 1.0e-7, 3.0e-7, 1.0e-6]
    model.reg: [2.5e+3, 1.0e+4, 2.5e+4, 5.0e+4]
