#!/usr/bin/env bash
# Runs the curl example of docs/api.md, as it is written.
#
# Usage: scripts/check api-example
#
# Needs a daemon on REPROVE_SOCKET. The checks real-project and container start one, and run this.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need jq jq
need curl curl
make_scratch
cp -r examples "$scratch"
awk '/^```$/ && found { exit } found; /^```sh$/ { found = 1 }' docs/api.md > "$scratch/example"
cd "$scratch"
bash -e example | jq -er 'select(.verdict == "supported" and .mode == "daemon") | "curl: \(.reason)"'
