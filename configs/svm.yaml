# Expect 40.0% on the test set; published: about 39% (CS231n, validation).
# A linear SVM on pixels, solved to convergence.
data:
  source: cifar10
  validation: 5000
augment: flip
model:
  type: svm
  reg: 0.01
crossval:
  folds: holdout
  grid:
    model.reg: [0.003, 0.01, 0.03, 0.1]
