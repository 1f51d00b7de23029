# Expect 96.2% on the test set; published: 97.7% (Oquab et al. 2023).
# That is 962 of the first 1,000 test images; the published probe had all the rows. Needs the `embed` extra.
data:
  source: cifar10
  train: 5000
  test: 1000
features:
  - type: embedding
    model: facebook/dinov2-small
model:
  type: softmax
