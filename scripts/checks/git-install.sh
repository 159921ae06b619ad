#!/usr/bin/env bash
# Installs the last commit from a git URL, outside the checkout, and runs the examples.
#
# Usage: scripts/check git-install [--debug]
#
# Then it runs the check real-project with that binary. With --debug, the build is unoptimised and reuses the
# dependencies in target/debug. Needs the stock image python pinned.
# shellcheck source=scripts/lib/install.sh
source "$(dirname "$0")/../lib/install.sh"

git clone --quiet . "$scratch/source"
install_and_run_examples "$@" --git "file://$scratch/source" reprove
scripts/check real-project "$scratch/bin/reprove"
