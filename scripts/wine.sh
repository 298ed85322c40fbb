#!/usr/bin/env bash
# Runs smoke.sh with Windows Python under Wine, which is not Windows.
# Needs wine, micromamba and uv. Keeps its installation, about 2.5 GB, in the folder that it is given.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$1"
cd "$1"
site=python/Lib/site-packages

[ -f python/python.exe ] ||
    micromamba create --quiet --yes --platform win-64 --prefix "$PWD/python" --channel conda-forge python=3.12
# pip would apply this system's environment markers.
uv pip install --quiet --python-platform windows --python-version 3.12 --target $site \
    --constraint "$project/constraints.txt" --reinstall-package aar-edge "$project"

# From here to the commands, all is for Wine 8, and none of it is needed on Windows.
export WINEPREFIX="$PWD/prefix" WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml=" KMP_AFFINITY=disabled
echo 'import sys; sys.modules["_wmi"] = None  # it crashes Wine' >$site/sitecustomize.py
if [ ! -f python/bcryptprimitives.dll ]; then # Rust's random numbers, for polars and pydantic
    cat >prng.c <<'C'
unsigned char SystemFunction036(void *buffer, unsigned long length);
__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long length) { return SystemFunction036(buffer, length); }
C
    "${ZIG_PYTHON:-python3}" -m ziglang cc -target x86_64-windows-gnu -O2 -shared prng.c -ladvapi32 -o python/bcryptprimitives.dll
fi

# Zig's Clang and linker run under this Wine, but its own compiler cannot open files. So this system's Zig fills the
# cache with the support routines, and predict, which Zig's own driver links, is left out.
export XDG_CACHE_HOME=$PWD/cache
"${ZIG_PYTHON:-python3}" - <<'PYTHON'
from pathlib import Path
from aar.hardware.targets import TARGETS
from aar_firmware.toolchain import Zig, find_zig
Zig(find_zig()).write_runtime(TARGETS["cortex-m4"], Path("runtime.a").absolute())
PYTHON

# uv installs no .exe launchers for another system, and Python does not start with a file as its output.
python=$PWD/python/python.exe
run() {
    env -u PYTHONPATH XDG_CACHE_HOME="Z:$XDG_CACHE_HOME" wine "$python" -c "from $1.cli import app; app()" "${@:2}" </dev/null 2>&1 | cat
}
aar-data() { run aar "$@"; }
aar-deploy() { run aar_deploy "$@"; }
aar-firmware() { run aar_firmware "$@"; }
aar-host() { [ "$1" = predict ] || run aar_host "$@"; }

rm -rf work && mkdir work && cd work
source "$project/scripts/smoke.sh"
echo "Passed, without predict, under $(wine --version 2>/dev/null)."
