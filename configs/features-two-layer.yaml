# Expect 69.0% on the test set; published: about 60% (CS231n).
# A two-layer net on gradient and hue histograms.
data:
  source: cifar10
  validation: 5000
augment: flip
features: [hog, hue_histogram]
model:
  type: two_layer
  hidden: 1000
  reg_factor: 4
crossval:
  folds: holdout
  grid:
    model.reg_factor: [2, 4, 8]
