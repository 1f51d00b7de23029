# Expect 28.2% on the test set; published: over 28% (CS231n).
# That is 141 of the first 500 test images. `crossval` picks k=10, with a mean of 28.0%.
data:
  source: cifar10
  train: 5000
  test: 500
model:
  type: knn
  k: 10
  metric: l2
crossval:
  folds: 5
  split: contiguous
  grid:
    model.k: [1, 3, 5, 8, 10, 12, 15, 20, 50, 100]
