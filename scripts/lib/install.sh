# Sourced by the checks that install reprove with cargo. They put its source in $scratch/source.
# shellcheck shell=bash
# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
make_scratch

# install_and_run_examples [--debug] CARGO_INSTALL_ARGUMENT...
install_and_run_examples() {
    if [ "$1" = --debug ]; then reuse_dependencies; fi
    (cd "$scratch" && cargo install --quiet --locked --root "$scratch" --target-dir "$scratch/target" "$@")
    # The installed binary must need neither its source nor its build folder.
    mv "$scratch/source/examples" "$scratch"
    rm -rf "$scratch/source" "$scratch/target"
    run_examples "$scratch/bin/reprove" "$scratch"
}

# Works on a copy, without reprove's own fingerprints: cargo would otherwise take the checkout's build for this one.
reuse_dependencies() {
    local built=${CARGO_TARGET_DIR:-target}/debug
    [ -d "$built" ] || return 0
    mkdir -p "$scratch/target/debug"
    cp -a "$built"/{.fingerprint,build,deps} "$scratch/target/debug"
    rm -rf "$scratch"/target/debug/.fingerprint/reprove-*
}
