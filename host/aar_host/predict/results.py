"""A folder of results: never over the recordings, never over earlier results unasked, and all files or none."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aar.dataset import Data
from aar.dataset.sources import open_dataset
from aar.errors import StoreError
from aar.io.files import atomic_file


def check_free(paths: Collection[Path], data: Data, force: bool) -> None:
    read = {source.path.resolve() for source in open_dataset(data).files}
    for path in paths:
        if path.resolve() in read:
            raise StoreError(f"{path} is among the files being read; choose an --out outside the recordings")
        if path.exists() and not force:
            raise StoreError(f"{path} exists; add --force to replace it, or choose another --out")
        if path.parent.is_file():
            raise StoreError(f"{path.parent} is a file; --out names a folder")


@contextmanager
def written_together(paths: Mapping[str, Path]) -> Iterator[dict[str, Path]]:
    """Yield a scratch path for each, so that a failure leaves no new file beside old ones."""
    with ExitStack() as stack:
        yield {key: stack.enter_context(atomic_file(path)) for key, path in paths.items()}
