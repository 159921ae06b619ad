#!/bin/sh
# Installs the downloaded packages with the network denied, and leaves an image layer in /tmp/layer.tar.
# It runs in the project's root. enter.sh puts the result back at the same paths for each claim.
#
# Usage: install.sh debian|python|rust|node|go
set -eu
exec >&2
env=/var/tmp/.env packages=/var/tmp/packages
mv /workspace/.reprove-packages $packages
mkdir $env
cp $packages/root.txt $env/root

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
    exit
}

install_python() {
    python3 -m venv $env/venv
    cp $packages/members.txt $env/members
    export PIP_NO_INDEX=1 PIP_FIND_LINKS=$packages PIP_CONSTRAINT=$packages/constraints.txt
    export PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1
    $env/venv/bin/pip install --requirement $packages/requirements.txt
    $env/venv/bin/python /reprove/python/reprove_install.py prepare "$(paste -sd, $packages/extras.txt)"
    for site in "$env"/venv/lib/*/site-packages; do
        cp /usr/lib/python3/dist-packages/reprove.pth "$site"
        echo "import site; site.addsitedir('$HOME/.project/site')" > "$site/reprove_project.pth"
    done
}

install_rust() {
    mkdir $env/vendor $env/bin
    for crate in "$packages"/*.crate; do
        [ -e "$crate" ] || continue
        tar -xzf "$crate" -C $env/vendor
        printf '{"files":{},"package":"%s"}' "$(sha256sum < "$crate" | cut -c1-64)" \
            > "$env/vendor/$(basename "$crate" .crate)/.cargo-checksum.json"
    done
    if [ -e $packages/cargo-nextest ] && $packages/cargo-nextest --version; then
        cp $packages/cargo-nextest $env/bin
    fi
    printf '[source.crates-io]\nreplace-with = "image"\n[source.image]\ndirectory = "%s"\n' $env/vendor > $env/cargo.toml
    mkdir -p "$HOME/.cargo" target/debug/.fingerprint target/debug/build target/debug/deps
    cp $env/cargo.toml "$HOME/.cargo/config.toml"
    cargo fetch --quiet
    # The base's own code need not compile: that may be the bug.
    cargo build --quiet --profile test --tests --keep-going || true
    # Nothing that was compiled from the base may stand in for the candidate. `cargo clean` would also take
    # each dependency that shares a name with one of the project's tests.
    own=$(cargo tree --quiet --workspace --all-features --target all --prefix none --format '{p}')
    for name in $(echo "$own" | grep ' (/workspace' | cut -d' ' -f1 | sort -u); do
        for unit in target/debug/.fingerprint/"$name"-????????????????; do
            rm -rf target/debug/deps/*-"${unit##*-}"* target/debug/build/*-"${unit##*-}" "$unit"
        done
    done
    # rustc writes these in place, which it could not do through a link into the image.
    rm -rf target/debug/deps/*.d
    find target/debug -mindepth 1 -maxdepth 1 ! -name .fingerprint ! -name build ! -name deps -exec rm -rf {} +
    mv target $env/target
}

install_node() {
    mkdir $env/tree
    [ -e package-lock.json ] || [ -e npm-shrinkwrap.json ] || return 0
    find $packages -name '*.tgz' -print0 | xargs -0 -r npm cache add
    # What the base tracks there must not stand in for the candidate.
    find . -name node_modules -prune -exec rm -rf {} +
    node /reprove/node/lock.mjs $packages
    # Some releases of npm would copy a linked folder, which is the base's.
    export npm_config_install_links=false
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
    npm rebuild --loglevel=error
    find . -name node_modules -prune -print0 | tar -c --null -T - | tar -x -C $env/tree
}

install_go() {
    export GOMODCACHE=$env/modules GOFLAGS=-modcacherw GONOSUMDB='*' GOPROXY=file://$packages/proxy
    go mod download
    # Go's cache goes by content, so what it holds of the base can never stand in for the candidate.
    go test -exec true ./... || true
    mkdir $env/go-build-cache
    (cd "$HOME/.cache/go-build" && find . -mindepth 2 -type f | tar -c -T -) | tar -x -C $env/go-build-cache
}

"install_$1"
tar -cf /tmp/layer.tar --hard-dereference --transform 's,^\.,opt/env,S' -C $env .
