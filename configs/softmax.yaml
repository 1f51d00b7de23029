# Expect 41.8% on the test set; published: over 35% (CS231n, validation).
# Softmax regression on pixels, solved to convergence.
data:
  source: cifar10
  validation: 5000
augment: flip
model:
  type: softmax
  reg: 0.001
crossval:
  folds: holdout
  grid:
    model.reg: [0.0003, 0.001, 0.003, 0.01]
