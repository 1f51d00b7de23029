import pytest

from imgcls.core.errors import ImgclsError
from imgcls.data.notices import refuse_unreadable


@pytest.mark.parametrize(("count", "rest"), [(10, []), (1500, ["  and 1,490 more"])])
def test_a_list_of_bad_files_shows_ten_and_a_count(count, rest):
    with pytest.raises(ImgclsError) as refusal:
        refuse_unreadable(tuple((f"{n}.png", "damaged") for n in range(count)), 5, "photos", False, "--skip")
    first, *listed, _ = str(refusal.value).splitlines()
    assert first == f"{count:,} files of photos cannot be read:"
    assert listed == [f"  {n}.png: damaged" for n in range(10)] + rest
