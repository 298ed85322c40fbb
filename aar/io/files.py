"""Atomic files and folders: a reader sees the last complete version, whatever happens to the writer."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from aar.errors import StoreError
from aar.io.command import progress

_SILENT_WAIT_SECONDS = 3


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    """`files` are by their path in `folder`."""
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)


def require_file(path: Path) -> None:
    """Refuse to write to anything but a file, or a name that is free."""
    if path.exists() and not path.is_file():
        raise StoreError(f"{path} is a folder or a device; name a file to write")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block ends without an error."""
    require_file(path)
    target = path.resolve()  # a link stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def locked_folder(path: Path) -> Iterator[Path]:
    """Keep other processes from replacing `path`, and undo a replacement that was killed half-way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):  # such as an archive, which can be read and not replaced
        yield path
        return
    lock = FileLock(_beside(path, "lock"), is_singleton=True)
    try:
        held = lock.acquire(_SILENT_WAIT_SECONDS)
    except Timeout:
        progress.print(f"Waiting for another command, which is using {path}.", soft_wrap=True)
        held = lock.acquire()
    with held:
        if not path.exists() and _beside(path, "old").exists():
            _beside(path, "old").rename(path)
        yield path


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `path` when the block ends without an error."""
    new, old = _beside(path, "new"), _beside(path, "old")
    with locked_folder(path):
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
        new.mkdir()
        try:
            yield new
            if path.exists():
                path.rename(old)
            new.rename(path)
            shutil.rmtree(old, ignore_errors=True)
        finally:
            shutil.rmtree(new, ignore_errors=True)


def _beside(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{role}")
