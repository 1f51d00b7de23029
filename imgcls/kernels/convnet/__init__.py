"""The layers of the convolutional net. `imgcls.reference.convolution` has them in plain NumPy.

A map is images × rows × columns × channels, in float32, with the channels in the lanes of a vector. Its rows
and columns are rounded up to whole tiles. One that a convolution reads also has a border of one pixel, and is
zero outside the image.
"""
