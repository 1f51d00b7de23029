# Expect about 93% on the test set; published: 93.0% (Jordan 2024).
# That figure is for a narrower net and 11 epochs. This preset's is an estimate from it, not yet measured.
data:
  source: cifar10
augment: flip
model:
  type: convnet
  widths: [64, 128, 256]
  epochs: 20
  learning_rate: 0.08
