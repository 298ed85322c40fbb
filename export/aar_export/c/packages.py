"""The files that make c/ a CMake project, a Zephyr module, a PlatformIO library and an Arduino library."""

import json
from pathlib import PurePosixPath

from aar.graph.model import Model
from aar_export.c.description import Library
from aar_export.c.templates import render


def package_files(model: Model, library: Library, prefix: str | None) -> dict[str, str]:
    name, sentence = f"{prefix or 'aar'}_model", f"The activity model {model.hash}, exported by aar-edge"
    platformio = {
        "name": name,
        "version": f"1.0.0+{model.hash}",
        "description": sentence,
        "frameworks": "*",
        "platforms": "*",
        "headers": "aar_model.h",
        "build": {
            "srcDir": ".",
            "includeDir": ".",
            "srcFilter": ["-<*>", *(f"+<{source}>" for source in library.sources)],
            "flags": ["-O2", *library.compile_flags, *(f"-I{folder}" for folder in library.include_dirs)],
            "unflags": "-Os",
        },
    }
    files = {
        "CMakeLists.txt": render("CMakeLists.txt", library=library, name=name),
        "zephyr/module.yml": f"name: {name}_{model.hash[:8]}\nbuild:\n  cmake: .\n",
        "library.json": json.dumps(platformio, indent=2) + "\n",
        "examples/classify/classify.ino": render("example.ino", model=model),
    }
    # Arduino sets no include path but src/, and CMSIS-NN's files need theirs.
    return files if "kernels/aar_cmsis.c" in library.sources else files | _arduino(name, sentence, library)


def _arduino(name: str, sentence: str, library: Library) -> dict[str, str]:
    """Arduino compiles only src/, so each file there includes the real one. For any other build they are empty."""
    properties = {
        "name": name,
        "version": "1.0.0",
        "author": "aar-edge",
        "maintainer": "aar-edge",
        "sentence": sentence,
        "paragraph": "",
        "category": "Data Processing",
        "url": "",
        "architectures": "*",
        "dot_a_linkage": "true",
    }
    files = {f"src/{header}.h": f'#include "../{header}.h"\n' for header in ("aar_model", name)}
    for source in library.sources:
        text = f'#ifdef ARDUINO\n#include "../{source}"\n#else\ntypedef int only_for_arduino;\n#endif\n'
        files[f"src/arduino_{PurePosixPath(source).name}"] = text
    return files | {"library.properties": "".join(f"{key}={value}\n" for key, value in properties.items())}
