"""Runs the firmware engineer's tutorial as it is written."""

import re
import shutil
import subprocess
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from aar_export.stored import open_export

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial-firmware.md").read_text(encoding="utf-8")


@pytest.mark.skipif(
    not all(map(shutil.which, ("cmake", "arm-none-eabi-gcc", "qemu-system-arm"))), reason="needs CMake, GCC and QEMU"
)
def test_it_ends_with_a_label_for_each_window(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    printed = []
    for language, text in re.findall(r"```(sh|c)\n(.*?)```", PAGE, re.S):
        if language == "c":
            Path("my-firmware/app/main.c").write_text(text)
            continue
        for program, *arguments in map(str.split, text.splitlines()):
            if program.startswith("aar-"):  # in this process, so that torch loads once
                entry_points(group="console_scripts")[program].load()(arguments, standalone_mode=False)
            else:
                subprocess.run([program, *arguments], input=b"", check=True, timeout=600)
            output = capfd.readouterr()
            assert "warning:" not in output.err
            printed.append(output.out)
    assert any(" 0 mismatches in 50 " in text for text in printed)
    labels = printed[-1].splitlines()
    assert (len(labels), labels[4:]) == (6, ["no label"] * 2)
    assert set(labels[:4]) <= set(open_export(tmp_path / "runs", "goats").model.classes)
