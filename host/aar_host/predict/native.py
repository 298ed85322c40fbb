"""The export's own C, built for this PC, so that the labels are the device's and come quickly."""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from aar.arrays import Array
from aar.errors import StoreError, ToolError
from aar.io.files import locked_folder
from aar_export.stored import Export
from aar_firmware.cache import Cache

# The last two let CMSIS-NN compile where there are no Arm headers.
_FLAGS = ["-std=c11", "-O2", "-w", "-fPIC", "-shared", "-D__GNUC_PYTHON__", "-D__RESTRICT=__restrict"]
_INSTALL = {"Darwin": "xcode-select --install", "Windows": "winget install MartinStorsjo.LLVM-MinGW.UCRT"}
_CHECK_WINDOWS = 8


@contextmanager
def classifier(export: Export, cache: Path) -> Iterator[Callable[[Array], Array]]:
    """Yield a function from int16 windows, [n, steps, channels], to the device's labels. It uses every core."""
    cores = os.cpu_count() or 1
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache.absolute(), ignore_cleanup_errors=True) as folder:  # /tmp may not allow code
        library = _built(export, Path(folder, "model.so"), Cache(cache / "libraries"))
        # The library's working memory is static, so each thread loads a copy of its own.
        copies = [ctypes.CDLL(shutil.copy(library, f"{folder}{os.sep}{core}.so")) for core in range(cores)]
    with ThreadPoolExecutor(cores) as pool:

        def classify(windows: Array) -> Array:
            return np.concatenate(list(pool.map(_labels, copies, np.array_split(windows, cores))))

        check = export.check_windows[:_CHECK_WINDOWS]
        if export.model.exact and not np.array_equal(classify(check), export.model.run(check).labels):
            raise StoreError(f"the C in {export.c_folder} does not give the model's labels; run aar-export again")
        yield classify


def _labels(library: ctypes.CDLL, windows: Array) -> Array:
    aligned = np.empty(windows.shape[1:], np.int16)  # in a batch, every other window of odd size is not
    address, labels = ctypes.c_void_p(aligned.ctypes.data), np.empty(len(windows), np.int32)
    for index, window in enumerate(windows):
        aligned[:] = window
        labels[index] = library.aar_run(address, None)
    if (labels < 0).any():
        raise ToolError("CMSIS-NN refused a layer of this model; export it again with --kernels tuned")
    return labels


def _built(export: Export, path: Path, cache: Cache) -> Path:
    """Put the shared library at `path`, from the cache if the same sources were compiled before."""
    library, folder = export.library, export.c_folder
    arguments = [*_FLAGS, *library.compile_flags, *(f"-I{name}" for name in library.include_dirs), *library.sources]
    with locked_folder(export.folder):
        digest = hashlib.sha256(repr((platform.system(), platform.machine(), arguments)).encode())
        for source in sorted(folder.rglob("*.[ch]")):
            digest.update(source.read_bytes())
        if compiled := cache.recall(digest.hexdigest()):
            path.write_bytes(compiled)
            return path
        command = [*_compiler(), *arguments, "-lm", "-o", str(path)]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    if done.returncode:
        raise ToolError(f"{command[0]} failed on {folder}:\n{done.stderr.decode(errors='replace')[-3000:]}")
    cache.keep(digest.hexdigest(), path.read_bytes())
    cache.prune()
    return path


def _compiler() -> list[str]:
    """$CC, or else the first of the usual names."""
    choices = [shlex.split(os.environ["CC"])] if os.environ.get("CC", "").strip() else [["cc"], ["gcc"], ["clang"]]
    for choice in choices:
        if shutil.which(choice[0]):
            return choice
    install = _INSTALL.get(platform.system(), "sudo apt-get install gcc libc6-dev")
    raise ToolError(f"the C compiler {choices[0][0]} is not installed; run: {install}")
