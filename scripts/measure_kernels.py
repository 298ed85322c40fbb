"""Records each kernel's code size on a Cortex-M4, so that export can hold a model to a budget without a compiler.

Run it after changing a kernel, with its name (such as aar_gravity) or with none for all.
A kernel's size includes all that it calls.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from aar_export.c import cmsis
from aar_export.c.kernel_files import FLAGS, FOLDER, SIZES, kernel_files
from aar_export.c.library import save

GCC = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
COMPILE = ["-c", "-O2", "-ffunction-sections", "-fdata-sections", "-Icmsis_nn/Include", "-Icmsis_core/Include"]
LINK = [
    "-nostartfiles",
    "--specs=nano.specs",
    "-Wl,--gc-sections,--unresolved-symbols=ignore-all",
    "-lm",
    "-o",
    "kernel.elf",
]


def main(stems: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*command: str | Path) -> str:
            return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout

        files = kernel_files(stems or [path.stem for path in FOLDER.rglob("*.c")])
        save(files | (cmsis.files(None) if "kernels/aar_cmsis.c" in files else {}), folder)
        run(*GCC, *COMPILE, *FLAGS, *folder.rglob("*.c"))
        objects = sorted(folder.glob("*.o"))
        symbols = run("arm-none-eabi-nm", "--defined-only", "--extern-only", "--just-symbols", *objects).split()
        sizes = json.loads(SIZES.read_bytes()) if stems else {}
        for symbol in sorted(symbol for symbol in symbols if symbol.startswith("aar_")):
            run(*GCC, *objects, f"-Wl,--entry={symbol}", *LINK)
            sizes[symbol] = int(run("arm-none-eabi-size", "kernel.elf").splitlines()[1].split()[0])
    SIZES.write_text(json.dumps(sizes, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
