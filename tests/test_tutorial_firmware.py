"""Runs the firmware engineer's tutorial as it is written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aar_export.stored import open_export

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial-firmware.md").read_text(encoding="utf-8")


@pytest.mark.skipif(
    not all(map(shutil.which, ("cmake", "arm-none-eabi-gcc", "qemu-system-arm"))), reason="needs CMake, GCC and QEMU"
)
def test_it_ends_with_a_label_for_each_window(tmp_path):
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    printed = []
    for language, text in re.findall(r"```(sh|c)\n(.*?)```", PAGE, re.S):
        if language == "c":
            (tmp_path / "my-firmware/app/main.c").write_text(text)
            continue
        for line in text.splitlines():
            options = {"cwd": tmp_path, "env": environment, "input": "", "capture_output": True, "text": True}
            done = subprocess.run(line.split(), check=False, timeout=600, **options)
            assert (done.returncode, "warning:" in done.stderr) == (0, False), f"{line}\n{done.stderr}"
            printed.append(done.stdout)
    assert any(" 0 mismatches in 50 " in text for text in printed)
    labels = printed[-1].splitlines()
    assert (len(labels), labels[4:]) == (6, ["no label"] * 2)
    assert set(labels[:4]) <= set(open_export(tmp_path / "runs", "goats").model.classes)
