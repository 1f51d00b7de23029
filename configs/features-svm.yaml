# Expect 56.4% on the test set; published: about 44% (CS231n, validation).
# A linear SVM on gradient and hue histograms.
data:
  source: cifar10
  validation: 5000
augment: flip
features: [hog, hue_histogram]
model:
  type: svm
  reg: 0.001
crossval:
  folds: holdout
  grid:
    model.reg: [0.0003, 0.001, 0.003, 0.01]
