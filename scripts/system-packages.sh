#!/bin/sh
# Installs the Debian or Ubuntu packages that the tests use, and nothing if none is missing.
set -eu
python=${1:-python3}
missing=

need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}

has_newlib() {
    [ -f "$(arm-none-eabi-gcc -print-file-name=libc.a)" ]
}

need python3-venv "$python" -c 'import ensurepip'
need build-essential command -v cc # also brings the OpenMP library that LightGBM loads
need cmake command -v cmake
need gcc-arm-none-eabi command -v arm-none-eabi-gcc
need libnewlib-arm-none-eabi has_newlib
need qemu-system-arm command -v qemu-system-arm

if [ -n "$missing" ] && ! command -v apt-get >/dev/null; then
    echo "The commands work without these Debian packages' programs, but some tests need them:$missing" >&2
elif [ -n "$missing" ]; then
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    echo "Installing$missing"
    $sudo apt-get update -qq
    # shellcheck disable=SC2086
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
fi

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "aar-edge needs Python 3.11 or later; name one with: make PYTHON=python3.11" >&2
    exit 1
fi
