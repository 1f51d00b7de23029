name: CIFAR-10
description: Puts CIFAR-10 in imgcls's cache, and keeps it between runs, since its host is slow.

runs:
  using: composite
  steps:
    - uses: actions/cache@v4
      with:
        path: .imgcls_cache/datasets
        key: cifar10-${{ hashFiles('imgcls/support/cache.py', 'imgcls/data/identity.py', 'imgcls/data/public/*.py') }}
    - run: imgcls download cifar10
      shell: bash
