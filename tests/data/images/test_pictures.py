import numpy as np
from PIL import Image

from imgcls.data.images.pictures import picture_of
from imgcls.data.readers.unlabelled import load_unlabelled, samples_from_arrays


def test_a_file_opens_at_full_size_or_at_no_less_than_was_asked(tmp_path):
    Image.linear_gradient("L").resize((1600, 1200)).save(tmp_path / "large.jpg")
    samples, _, _ = load_unlabelled([tmp_path / "large.jpg"], (8, 8, 3), False)
    assert (picture_of(samples, 0).size, picture_of(samples, 0).mode) == ((1600, 1200), "RGB")
    assert picture_of(samples, 0, 224).size == (400, 300)


def test_a_row_with_no_file_opens_as_its_pixels_mirrored_if_the_samples_are():
    images = np.random.default_rng(0).integers(256, size=(3, 5, 6, 1), dtype=np.uint8)
    samples = samples_from_arrays(images, (5, 6, 1)).select(np.array([2, 0]))
    assert np.array_equal(picture_of(samples.mirror(), 0), images[2, :, ::-1].repeat(3, axis=2))
