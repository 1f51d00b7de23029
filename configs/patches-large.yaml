# Expect 85.0% on the test set; published: 83.3% (Recht et al. 2019).
# Settings were chosen on the last 10,000 training rows, held out. Needs 4.5 GB of memory.
data:
  source: cifar10
features:
  - type: patches
    filters: 2048
    mirror: true
model:
  type: ridge
  reg: 0.011
