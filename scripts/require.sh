#!/bin/sh
# Installs those of the given Debian or Ubuntu packages that are missing, or names them and fails.
set -eu

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so the build assumes the equivalents of: $*"
    exit 0
fi

missing=
for package in "$@"; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root=
[ "$(id -u)" = 0 ] || as_root="sudo -n"
if [ "${RONDO_INSTALL:-1}" = 0 ] || ! $as_root true 2>/dev/null; then
    echo "Missing packages. Install them with: sudo apt-get install$missing" >&2
    exit 1
fi

echo "Installing with apt-get:$missing (RONDO_INSTALL=0 forbids this)"
$as_root apt-get update -qq
# shellcheck disable=SC2086 # one word per package
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
