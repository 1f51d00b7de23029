# Expect about 96% on the test set.
# The 1,797 handwritten digits that come with scikit-learn: nothing to download.
data:
  source: digits
model:
  type: knn
  k: 3
crossval:
  grid:
    model.k: [1, 3, 5, 8, 10, 15, 20, 50]
