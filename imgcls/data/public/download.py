"""Bringing a public set into the cache, from its mirrors or from a copy."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from imgcls.core.errors import ConfigError, ImgclsError
from imgcls.data.public.catalogue import CATALOGUE, PublicSet
from imgcls.data.public.store import public_path, read_public, store_public
from imgcls.data.public.transfer import TransferError, fetch
from imgcls.data.public.unpack import MAX_FILE_BYTES, BadCopyError, Unpacked, unpack
from imgcls.data.settings import NAMED_SETS
from imgcls.support.cache import cache_dir, content_key, read_bundle, scratch_folder
from imgcls.support.progress import say

Addresses = dict[str, str]
"""The URL of each file of one whole copy, by the file's name."""


def download(name: str, source: str | None = None) -> Path:
    """Fetch, verify and cache a set, and return its file in the cache.

    `source` replaces the usual mirrors: the URL of an archive or a mirror, a local archive, or a folder.
    """
    if name not in NAMED_SETS:
        raise ConfigError(f"There is no data set called {name!r}. Choose from {', '.join(NAMED_SETS)}.")
    path = public_path(name)
    if name not in CATALOGUE:
        read_public(name)  # built in
        return path
    known = CATALOGUE[name]
    # A copy that no checksum vouched for can be replaced by naming another.
    if read_bundle(path) and (source is None or is_verified(name)):
        say(f"{name} is already in the cache.")
        return path
    if source is None:
        copy = _from_mirrors(name, [_addresses(mirror.url, mirror.files) for mirror in known.mirrors], True)
    elif source.lower().startswith(("http://", "https://")):
        copy = _from_mirrors(name, _addresses_at(source, known), False)
    else:
        copy = _from_disk(name, source)
    store_public(name, copy.images, copy.labels, copy.classes, known.test_rows, copy.verified)
    if not copy.verified:
        say(f"No checksum of {name} vouches for this copy: it was checked by sizes and class counts alone.")
    return path


def is_verified(name: str) -> bool:
    """Whether a checksum vouched for the cached set. A copy that does not say had one if every copy must."""
    arrays = read_bundle(public_path(name)) or {}
    by_content = name not in CATALOGUE or bool(CATALOGUE[name].content_sums)
    return bool(arrays["verified"][0]) if "verified" in arrays else by_content


def _from_disk(name: str, source: str) -> Unpacked:
    path = Path(url2pathname(urlsplit(source).path) if source.startswith("file:") else source).expanduser()
    if not (path.is_file() or path.is_dir()):
        raise ImgclsError(f"{source} does not exist. Give --from an http(s) URL, an archive or a folder.")
    try:
        return unpack(CATALOGUE[name], path)
    except (BadCopyError, OSError) as failure:
        raise ImgclsError(
            f"{path} is not a copy of {name}: {failure}. Give --from the published archive or its "
            "unpacked folder, or leave --from out."
        ) from None


def _addresses(folder: str, files: tuple[str, ...]) -> Addresses:
    return {file: f"{folder.rstrip('/')}/{file}" for file in files}


def _addresses_at(url: str, known: PublicSet) -> list[Addresses]:
    """What a URL may stand for: the archive itself, or a folder that holds the published files."""
    file_sets = list(dict.fromkeys(mirror.files for mirror in known.mirrors))
    within = [_addresses(url, files) for files in file_sets]
    if url.endswith("/"):
        return within
    if known.layout == "idx":
        return [_addresses(url.rpartition("/")[0], file_sets[0])] if url.endswith(".gz") else within
    itself = {file_sets[0][0]: url}
    return [itself] if "?" in url or url.endswith((".gz", ".tgz", ".tar")) else [*within, itself]


def _from_mirrors(name: str, mirrors: list[Addresses], must_verify: bool) -> Unpacked:
    failures = []
    for addresses in mirrors:
        first = next(iter(addresses.values()))
        place = first if len(addresses) == 1 else first.rpartition("/")[0]
        say(f"Downloading {name} from {place}")
        try:
            copy = _from_mirror(CATALOGUE[name], addresses)
            if must_verify and not copy.verified:
                raise BadCopyError("its checksums are not the published ones")
            return copy
        except (TransferError, BadCopyError) as failure:
            failures.append(f"  {place}: {failure}")
    remedy = "Run the command again to resume, or name a mirror, an archive or a folder with --from."
    raise ImgclsError("\n".join([f"Could not download {name}.", *failures, remedy]))


def _from_mirror(known: PublicSet, addresses: Addresses, resume: bool = True) -> Unpacked:
    """An interrupted transfer is shelved for the next command, which claims it by moving it."""
    shelves = {
        file: cache_dir() / "downloads" / f"{content_key(url)}.part" for file, url in addresses.items()
    }
    resumed = False
    with scratch_folder() as scratch:
        try:
            for file, url in addresses.items():
                if resume:
                    with suppress(OSError):
                        shelves[file].replace(scratch / file)
                        resumed = True
                fetch(url, scratch / file, MAX_FILE_BYTES)
        except BaseException:
            for file, shelf in shelves.items():
                with suppress(OSError):
                    if (scratch / file).stat().st_size:
                        shelf.parent.mkdir(exist_ok=True)
                        (scratch / file).replace(shelf)
            raise
        try:
            return unpack(known, scratch)
        except BadCopyError:
            if not resumed:
                raise
    return _from_mirror(known, addresses, resume=False)  # the shelved part may have been the bad one
