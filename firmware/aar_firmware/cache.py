"""Compilers' results, kept by a digest of their inputs."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from aar.io.files import atomic_file

_MAX_BYTES = 256 << 20
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def key_of(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]


def user_cache() -> "Cache":
    return Cache(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "aar-edge" / "objects")


@dataclass(frozen=True)
class Cache:
    """An entry that is damaged, or that cannot be stored, is only a miss."""

    folder: Path

    def recall(self, key: str) -> bytes | None:
        try:
            stored = (self.folder / key).read_bytes()
            os.utime(self.folder / key)
        except OSError:
            return None
        checksum, contents = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return contents if hashlib.sha256(contents).digest() == checksum else None

    def keep(self, key: str, contents: bytes) -> None:
        with suppress(OSError), atomic_file(self.folder / key) as scratch:
            scratch.write_bytes(hashlib.sha256(contents).digest() + contents)

    def prune(self) -> None:
        """Keep the most recently used."""
        with suppress(OSError):  # another build may be pruning too
            total = 0
            for path in sorted(self.folder.iterdir(), key=lambda path: -path.stat().st_mtime):
                total += path.stat().st_size
                if total > _MAX_BYTES:
                    path.unlink()
