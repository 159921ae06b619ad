#!/usr/bin/env bash
# Installs from `cargo package`'s crate, outside the checkout, and runs its examples.
#
# Usage: scripts/check package [--debug]
#
# With --debug, the build is unoptimised and reuses the dependencies in target/debug. Needs the stock image python
# pinned.
# shellcheck source=scripts/lib/install.sh
source "$(dirname "$0")/../lib/install.sh"

cargo package --quiet --locked --allow-dirty --no-verify --target-dir "$scratch/target"
mkdir "$scratch/source"
tar -xf "$scratch"/target/package/reprove-*.crate -C "$scratch/source" --strip-components 1
install_and_run_examples "$@" --path "$scratch/source"
