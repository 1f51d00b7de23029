# Expect 81.9% on the test set; published: 79.6% (Coates et al. 2011).
# Settings were chosen on the last 10,000 training rows, held out.
data:
  source: cifar10
features:
  - type: patches
    filters: 512
    mirror: true
model:
  type: ridge
  reg: 0.0028
