#!/bin/sh
# Installs the CPU benchmark's peer, oneDNN 3, from conda-forge into the given folder, unless it is there.
set -eu

[ -d "$1/lib/cmake/dnnl" ] || "$(dirname "$0")/install_from_conda_forge.sh" "$1" 'onednn=3.*=omp*' ||
    echo "The build will use another oneDNN 3 with OpenMP if CMake finds one (CMAKE_ARGS=-Ddnnl_DIR=...)." >&2
