#!/bin/sh
# Writes a minimal Debian root file system, as a tar archive, to standard output.
# It stands in for the base image of the stock images where no registry can be reached.
#
# Usage: bootstrap-base.sh SUITE [MIRROR]
set -eu
suite=$1
shift

# The hooks' $1 is the new root, and mmdebstrap expands it.
# shellcheck disable=SC2016
exec mmdebstrap --variant=apt --format=tar \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='rm -f "$1/etc/hostname" "$1/etc/resolv.conf"' \
    "$suite" - "$@"
