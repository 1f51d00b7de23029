# Expect 35.4% on the test set; published: 35.4% (CS231n).
# That is 3,539 of 10,000. With `--set model.metric=l1` it is 3,859, or 38.6%.
data:
  source: cifar10
model:
  type: knn
  k: 1
  metric: l2
