# Published for a narrower net of this design, after 11 epochs: 93.0% (Jordan 2024).
data:
  source: cifar10
augment: flip
model:
  type: convnet
  widths: [64, 128, 256]
  epochs: 20
  learning_rate: 0.08
