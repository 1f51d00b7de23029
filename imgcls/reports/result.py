"""Results as dictionaries."""

from collections.abc import Mapping
from typing import Any

Result = Mapping[str, Any]
