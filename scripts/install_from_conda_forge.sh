#!/bin/sh
# Usage: install_from_conda_forge.sh FOLDER PACKAGE [OPTION...]. Fails, and says why, if it cannot install.
set -eu

folder=$1
shift
if [ "${RONDO_INSTALL:-1}" != 0 ]; then
    for installer in micromamba mamba conda; do
        command -v $installer >/dev/null || continue
        echo "Installing $1 in $folder with $installer (RONDO_INSTALL=0 forbids this)"
        exec $installer create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
    done
fi
echo "$1 was not installed: that takes micromamba, mamba or conda, and RONDO_INSTALL other than 0." >&2
exit 1
