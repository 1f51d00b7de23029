# Expect 96.3% on the test set; published: 97.7% (Oquab et al. 2023).
# That is 963 of the first 1,000 test images; the published probe had all the rows.
data:
  source: cifar10
  train: 5000
  test: 1000
features:
  - type: embedding
    model: facebook/dinov2-small
model:
  type: softmax
