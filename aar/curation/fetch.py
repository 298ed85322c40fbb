"""Downloads public recordings at a pinned version, and checks them before they are used."""

import hashlib
import http.client
import io
import re
import urllib.request
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from aar.errors import DataError
from aar.io.files import atomic_folder

MAX_BYTES = 500_000_000  # packed or unpacked
TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class PublicSet:
    url: str  # of a zip archive with one folder at its top
    members: str  # a regular expression for the paths to take from that folder
    digest: str  # `digest_of` those files
    credit: str


PUBLIC_SETS = {
    "cow-walking": PublicSet(
        url="https://github.com/WASP-lab/db-cow-walking/archive/6a3752a35b9f87e28192e0250a1c90a22a19d898.zip",
        # The cow task has 439 of the 441 files: it leaves out two long ones, numbers 43 and 248.
        members=r"(Grazing|Others|Resting|Walking)/(?!43_|248_)\w+\.csv",
        digest="e016a67aa9c34db516f5fb36716552749f86e060790d2eab71ac1b1f673b650c",
        credit="Recorded and labelled at Universidad de La Frontera; cite doi:10.3389/fvets.2025.1630083. "
        "Its repository states no licence.",
    )
}


def fetch(wanted: PublicSet, folder: Path) -> int:
    """Make `folder` hold the set, and return the number of its files. Nothing that is there already is replaced."""
    if folder.exists() and any(folder.iterdir()):
        names = (path.relative_to(folder).as_posix() for path in folder.rglob("*"))
        files = {name: (folder / name).read_bytes() for name in names if re.fullmatch(wanted.members, name)}
        if digest_of(files) != wanted.digest:
            raise DataError(f"{folder} holds other files than the public set's. Move it away, or choose another --to.")
        return len(files)
    files = _unpack(_download(wanted.url), wanted)
    if digest_of(files) != wanted.digest:
        raise DataError(f"The {len(files)} files from {wanted.url} do not have the pinned checksum. Nothing was kept.")
    with atomic_folder(folder) as new:
        for name, content in files.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).write_bytes(content)
    return len(files)


def digest_of(files: Mapping[str, bytes]) -> str:
    """Of paths and contents, not of the archive, whose bytes a server may change. Git may change line ends too."""
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(name.encode() + b"\0" + hashlib.sha256(files[name].replace(b"\r\n", b"\n").rstrip()).digest())
    return digest.hexdigest()


def _download(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            content: bytes = response.read(MAX_BYTES + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DataError(f"Could not download {url}: {error}") from None
    if len(content) > MAX_BYTES:
        raise DataError(f"{url} is larger than {MAX_BYTES:,} bytes, so it is not the expected archive.")
    return content


def _unpack(content: bytes, wanted: PublicSet) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            inside = {member.filename.partition("/")[2]: member for member in archive.infolist()}
            members = {name: member for name, member in inside.items() if re.fullmatch(wanted.members, name)}
            if sum(member.file_size for member in members.values()) > MAX_BYTES:
                raise DataError(f"{wanted.url} unpacks to more than {MAX_BYTES:,} bytes.")
            return {name: archive.read(member) for name, member in members.items()}
    except (zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{wanted.url} did not give a whole zip archive: {error}") from None
