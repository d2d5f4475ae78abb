#!/bin/sh
# Installs the CPU benchmark's peer, oneDNN 3, from conda-forge into the given folder, unless it is there.
set -eu

[ ! -d "$1/lib/cmake/dnnl" ] || exit 0

if [ "${RONDO_INSTALL:-1}" != 0 ]; then
    for installer in micromamba mamba conda; do
        command -v $installer >/dev/null || continue
        echo "Installing oneDNN in $1 with $installer (RONDO_INSTALL=0 forbids this)"
        exec $installer create --yes --quiet --prefix "$1" --override-channels --channel conda-forge 'onednn=3.*=omp*'
    done
fi
echo "oneDNN was not installed: that takes micromamba, mamba or conda, and RONDO_INSTALL other than 0." >&2
echo "The build will use another oneDNN 3 with OpenMP if CMake finds one (CMAKE_ARGS=-Ddnnl_DIR=...)." >&2
