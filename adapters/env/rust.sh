# Installs a Rust project's crates for install.sh, and puts them in place for enter.sh.
# shellcheck shell=sh disable=SC2154

install_packages() {
    mkdir "$env/vendor" "$env/bin"
    for crate in "$packages"/*.crate; do
        [ -e "$crate" ] || continue
        tar -xzf "$crate" -C "$env/vendor"
        printf '{"files":{},"package":"%s"}' "$(sha256sum < "$crate" | cut -c1-64)" \
            > "$env/vendor/$(basename "$crate" .crate)/.cargo-checksum.json"
    done
    if [ -e "$packages/cargo-nextest" ] && "$packages/cargo-nextest" --version; then
        cp "$packages/cargo-nextest" "$env/bin"
    fi
    printf '[source.crates-io]\nreplace-with = "image"\n[source.image]\ndirectory = "%s"\n' "$env/vendor" > "$env/cargo.toml"
    if [ -d "$packages/git" ]; then
        tar -xf "$packages/git/crates.tar" -C "$env/vendor"
        cat "$packages/git/sources.toml" >> "$env/cargo.toml"
    fi
    mkdir -p "$HOME/.cargo" target/debug/.fingerprint target/debug/build target/debug/deps
    cp "$env/cargo.toml" "$HOME/.cargo/config.toml"
    cargo fetch --quiet
    # The base's own code need not compile: that may be the bug.
    cargo build --quiet --profile test --workspace --tests --keep-going || true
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
    mv target "$env/target"
}

enter_project() {
    add_to_path "$env/bin"
    mkdir -p "$HOME/.cargo" "$root/target/debug"
    cp "$env/cargo.toml" "$HOME/.cargo/config.toml"
    [ -d "$env/target/debug" ] || return 0
    # Compiled crates are large, and are replaced rather than written to, so links will do.
    (cd "$env/target/debug" && cp -Rp .fingerprint build "$root/target/debug" && cp -Rs "$PWD/deps" "$root/target/debug")
}
