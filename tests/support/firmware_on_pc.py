"""Compiles a firmware's application for the PC, under ASan and UBSan."""

import subprocess

SANITISED = ["-std=c11", "-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def compile_on_pc(project, folder, sources, *flags):
    """`sources` are the firmware's files to keep, and the stand-ins for the rest."""
    project.write(folder)
    folders, model, model_flags = (
        (library.include_dirs, library.sources, library.compile_flags) if (library := project.library) else ((), (), ())
    )
    includes = ["-Iapp", "-Iruntime", *(f"-Imodel/{name}" for name in folders)]
    if model:  # its own tests run it under the sanitisers, which take long to compile
        unchecked = ["gcc", "-std=c11", "-r", *model_flags, *includes, *(f"model/{name}" for name in model)]
        subprocess.run([*unchecked, "-o", "model.o"], cwd=folder, check=True)
    options = [*SANITISED, *includes, *(f"-D{name}" for name in project.definitions), *flags]
    everything = [*sources, *["model.o"] * bool(model)]
    subprocess.run(["gcc", *options, *everything, "-lm", "-o", "program"], cwd=folder, check=True)
    return folder / "program"
