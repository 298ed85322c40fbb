#!/bin/sh
# Takes a small synthetic herd through aar-deploy and predict with Windows Python under Wine, which is not Windows.
# Needs wine, micromamba and uv. Keeps its installation, about 2.5 GB, in the folder that it is given.
set -eu
project=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$1"
cd "$1"
site=python/Lib/site-packages

install() {
    # pip would apply this system's environment markers.
    uv pip install --quiet --python-platform windows --python-version 3.12 --target $site \
        --constraint "$project/constraints.txt" "$@"
}

[ -f python/python.exe ] || micromamba create --quiet --yes --platform win-64 --prefix "$PWD/python" --channel conda-forge python=3.12
install --reinstall-package aar-edge "$project"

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

# uv installs no .exe launchers for another system, and Python does not start with a file as its output.
run() {
    package=$1
    shift
    echo "> $package $*"
    rm -f status
    { env -u PYTHONPATH -u XDG_CACHE_HOME wine python/python.exe -c "from $package.cli import app; app()" "$@" && touch status; } </dev/null 2>&1 | cat
    [ -f status ]
}

rm -rf work
run aar_host doctor
run aar simulate "work/a herd.csv" --animals 3 --minutes 6
run aar_deploy --data "work/a herd.csv" --board nrf52840dk --minutes 1 --name wine --runs work/runs
run aar_host predict --model wine --data "work/a herd.csv" --runs work/runs
echo "Passed under $(wine --version 2>/dev/null)."
