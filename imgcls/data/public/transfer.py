"""Fetching one file over HTTP, through cuts and stalls."""

import re
import time
from http import HTTPStatus
from http.client import HTTPException, IncompleteRead, InvalidURL
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from imgcls.core.errors import ImgclsError
from imgcls.support.progress import progress, say
from imgcls.support.resources import require_disk

TIMEOUT_SECONDS = 30.0
RETRY_PAUSES = (0.5, 1.0, 2.0)
"""Seconds to wait after each attempt in a row that got no further than an earlier one."""
_READ_BYTES = 2**18
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class TransferError(ImgclsError):
    """This address did not deliver."""


def fetch(url: str, target: Path, limit: int) -> None:
    """Complete `target`, which may already hold the start of the file, or raise TransferError."""
    target.touch()
    furthest, failures = target.stat().st_size, 0
    while True:
        try:
            _fetch_rest(url, target, limit)
            return
        except (ValueError, InvalidURL) as failure:
            raise TransferError(f"it is not a usable address ({failure})") from None
        except HTTPError as failure:
            failure.close()
            problem = f"the server answered {failure.code} {failure.reason}"
            if failure.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                if failure.headers.get("Content-Range") == f"bytes */{target.stat().st_size}":
                    return
                target.write_bytes(b"")
            elif failure.code < HTTPStatus.INTERNAL_SERVER_ERROR and failure.code not in _WORTH_RETRYING:
                raise TransferError(problem) from None
        except URLError as failure:
            problem = f"no connection ({failure.reason})"
        except (HTTPException, OSError) as failure:
            problem = "the server stalled" if isinstance(failure, TimeoutError) else "the transfer broke off"
        if (size := target.stat().st_size) > furthest:
            furthest, failures = size, 0
            continue
        if failures == len(RETRY_PAUSES):
            raise TransferError(problem)
        say(f"{url}: {problem}; trying again.")
        time.sleep(RETRY_PAUSES[failures])
        failures += 1


def _fetch_rest(url: str, target: Path, limit: int) -> None:
    have = target.stat().st_size
    headers = {"User-Agent": "imgcls", **({"Range": f"bytes={have}-"} if have else {})}
    with urlopen(Request(url, headers=headers), timeout=TIMEOUT_SECONDS) as response:
        start, total = 0, response.length
        if response.status == HTTPStatus.PARTIAL_CONTENT:
            given = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", ""))
            if given is None or int(given[1]) > have:
                target.write_bytes(b"")
                raise IncompleteRead(b"")
            start, total = int(given[1]), None if given[2] == "*" else int(given[2])
        if (total or 0) > limit:
            raise TransferError("the file is far too large")
        remedy = "Free some space, or move the cache with IMGCLS_CACHE_DIR."
        require_disk((total or 0) - have, target.parent, "The download", remedy)
        with target.open("rb+", buffering=0) as file, progress(target.name, total, "B") as advance:
            file.truncate(start)
            advance(file.seek(start))
            while data := response.read1(_READ_BYTES):
                if file.tell() == 0 and data.lstrip().startswith(b"<"):
                    raise TransferError("the server sent a web page instead of the file")
                if file.tell() + len(data) > limit:
                    raise TransferError("the file is far too large")
                try:
                    while data:
                        advance(written := file.write(data))
                        data = data[written:]
                except OSError as failure:  # ours, not the network's: no mirror will help
                    raise ImgclsError(f"Cannot write to {target}: {failure.strerror}. {remedy}") from None
            if total is not None and file.tell() < total:
                raise IncompleteRead(b"")
