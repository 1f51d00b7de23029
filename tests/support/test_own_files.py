import os

import pytest

from imgcls.core.errors import ConfigError
from imgcls.support.own_files import require_replaceable


@pytest.mark.skipif(os.name != "posix", reason="needs links and named pipes")
def test_only_a_plain_file_is_ever_replaced(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "link").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe")
    for name in ("folder", "link", "pipe"):
        with pytest.raises(ConfigError, match="Name a file"):
            require_replaceable(tmp_path / name)
