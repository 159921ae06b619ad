#!/bin/sh
# Installs the downloaded packages with the network denied, and leaves an image layer in /tmp/layer.tar.
# It runs in the project's root. enter.sh puts the result back at the same paths for each claim.
#
# Usage: install.sh tools|debian|ECOSYSTEM
# shellcheck disable=SC1090,SC1091
set -eu
exec >&2
env=/var/tmp/.env packages=/var/tmp/packages
mv /workspace/.reprove-packages $packages
mkdir $env

install_tools() {
    mkdir /var/tmp/.tools
    for folder in "$packages"/tools/*/; do
        $packages/tools/micromamba create --quiet --yes --offline --no-rc --root-prefix /var/tmp/mamba \
            --prefix "/var/tmp/.tools/$(basename "$folder")" "$folder"*
        rm -rf /var/tmp/mamba "$folder"
    done
    rm -rf /var/tmp/.tools/*/share/doc /var/tmp/.tools/*/share/man /var/tmp/.tools/*/conda-meta
    # Each run copies this, which is many times quicker than to make it.
    postgres=/var/tmp/.tools/postgresql
    [ ! -d $postgres ] || $postgres/bin/initdb --no-sync --auth=trust --username=postgres --encoding=UTF8 \
        --locale=C.UTF-8 --wal-segsize=1 $postgres/template > /dev/null
    tar -cf /tmp/layer.tar --hard-dereference --transform 's,^\.,opt/tools,S' -C /var/tmp/.tools .
}

# Unpacked, not configured: a package's own scripts need root.
install_debian() {
    mkdir -p $env/files/usr $env/files/etc
    for folder in bin lib lib64 sbin; do
        mkdir $env/files/usr/$folder
        ln -s usr/$folder $env/files/$folder
    done
    for package in "$packages"/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C $env/files
    done
    tar -cf /tmp/layer.tar --hard-dereference -C $env/files usr etc
}

case $1 in
    tools | debian) "install_$1" ;;
    *)
        . /reprove/env/tools.sh
        . "/reprove/env/$1.sh"
        cp $packages/root.txt $env/root
        install_packages
        tar -cf /tmp/layer.tar --hard-dereference --transform 's,^\.,opt/env,S' -C $env .
        ;;
esac
