"""Records each kernel's code size, so that export can hold a model to a budget without a compiler.

Run it after changing a kernel, with its name (such as aar_gravity) or with none for all.
A kernel's size includes the kernels that it calls, but not the compiler's own routines.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile

from aar.hardware.targets import TARGETS
from aar_export.c import cmsis
from aar_export.c.kernel_files import FLAGS, FOLDER, MEASURED_CORES, SIZES, kernel_files
from aar_export.c.library import save

COMPILE = ["-c", "-O2", "-ffunction-sections", "-fdata-sections", "-Icmsis_nn/Include", "-Icmsis_core/Include"]
SOFT_FLOAT = re.compile(r"__aeabi_(u?[il]2)?[fd]|sqrtf")


def sizes_on(core: str, folder: Path) -> Iterator[tuple[str, int, bool]]:
    """Each kernel with its size, and whether it calls float routines."""
    sources = folder.rglob("*.c")
    subprocess.run(["arm-none-eabi-gcc", *TARGETS[core].flags, *COMPILE, *FLAGS, *sources], cwd=folder, check=True)
    subprocess.run(["arm-none-eabi-ld", "-r", "--unique", *folder.glob("*.o"), "-o", "all"], cwd=folder, check=True)
    with (folder / "all").open("rb") as file:
        elf = ELFFile(file)
        sections, symbols = list(elf.iter_sections()), list(elf.get_section_by_name(".symtab").iter_symbols())
        uses = {
            table["sh_info"]: {symbols[entry["r_info_sym"]] for entry in table.iter_relocations()}
            for table in sections
            if table["sh_type"] == "SHT_REL"
        }
    for symbol in symbols:
        if symbol.name.startswith("aar_") and symbol["st_info"]["bind"] == "STB_GLOBAL" and symbol["st_size"]:
            needed, pending = set(), {symbol}
            while pending:
                needed |= pending
                pending = {used for user in pending for used in uses.get(user["st_shndx"], ())} - needed
            places = {used["st_shndx"] for used in needed} - {"SHN_UNDEF"}
            size = sum(sections[place]["sh_size"] + 3 & ~3 for place in places)
            yield symbol.name, size, any(SOFT_FLOAT.match(used.name) for used in needed)


def main(stems: list[str]) -> None:
    found: dict[str, list[int]] = {}
    floats = set()
    with tempfile.TemporaryDirectory() as name:
        files = kernel_files(stems or [path.stem for path in FOLDER.rglob("*.c")])
        save(files | (cmsis.files(None) if "kernels/aar_cmsis.c" in files else {}), Path(name))
        for column, core in enumerate(MEASURED_CORES):
            for kernel, size, calls_floats in sizes_on(core, Path(name)):
                found.setdefault(kernel, [0] * len(MEASURED_CORES))[column] = size
                floats |= {kernel} if calls_floats else set()
    recorded = json.loads(SIZES.read_bytes()) if stems else {}
    recorded |= {kernel: {"bytes": sizes, "floats": kernel in floats} for kernel, sizes in found.items()}
    lines = [f"{json.dumps(kernel)}: {json.dumps(recorded[kernel])}" for kernel in sorted(recorded)]
    SIZES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1:])
