"""Fetching one file over HTTP, through cuts and stalls."""

import re
import ssl
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from http.client import HTTPException, IncompleteRead, InvalidURL
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

import truststore

from imgcls.core.errors import ImgclsError
from imgcls.support.progress import progress, say
from imgcls.support.resources import require_disk

TIMEOUT_SECONDS = 30.0
RETRY_PAUSES = (0.5, 1.0, 2.0)
"""Seconds to wait after each attempt in a row that got no further than an earlier one."""
LONGEST_WAIT_SECONDS = 120
"""A server that asks for more patience than this is given up."""
_READ_BYTES = 2**18
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class TransferError(ImgclsError):
    """This address did not deliver."""


def fetch(url: str, target: Path, limit: int) -> None:
    """Complete `target`, which may already hold the start of the file, or raise TransferError."""
    target.touch()
    furthest, failures = target.stat().st_size, 0
    while True:
        asked = 0.0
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
            if (asked := _seconds_until(failure.headers.get("Retry-After", ""))) > LONGEST_WAIT_SECONDS:
                raise TransferError(f"{problem}, and asks to be tried again in {asked:,.0f} s") from None
        except URLError as failure:
            if isinstance(failure.reason, ssl.SSLCertVerificationError):
                raise TransferError(
                    f"its certificate is not trusted ({failure.reason.verify_message}). Check this machine's "
                    "clock; behind a proxy, add the proxy's certificate to the system's"
                ) from None
            problem = f"no connection ({failure.reason})"
        except (HTTPException, OSError) as failure:
            problem = "the server stalled" if isinstance(failure, TimeoutError) else "the transfer broke off"
        if (size := target.stat().st_size) > furthest:
            furthest, failures = size, 0
            continue
        if failures == len(RETRY_PAUSES):
            raise TransferError(problem)
        say(f"{url}: {problem}; trying again{f' in {asked:.0f} s, as it asks' if asked else ''}.")
        time.sleep(max(asked, RETRY_PAUSES[failures]))
        failures += 1


def _seconds_until(retry_after: str) -> float:
    """The header holds either seconds or a date."""
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(retry_after)
        return max(0.0, mktime_tz(date) - time.time() if date else float(int(retry_after)))
    return 0.0


def _fetch_rest(url: str, target: Path, limit: int) -> None:
    have = target.stat().st_size
    headers = {"User-Agent": "imgcls", **({"Range": f"bytes={have}-"} if have else {})}
    trusted = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # the system's certificates, not Python's own
    with urlopen(Request(url, headers=headers), timeout=TIMEOUT_SECONDS, context=trusted) as response:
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
