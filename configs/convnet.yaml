data:
  source: cifar10
augment: flip
model:
  type: convnet
  widths: [32, 64, 128]
  epochs: 7
