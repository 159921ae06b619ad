#!/usr/bin/env bash
# Builds the daemon's image, starts it from the Compose file, and sends it claims.
#
# Usage: scripts/check container REPROVE
#
# Uses no registry. Needs root, and the stock images python and rust pinned.
reprove=$(realpath "$1")
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need jq jq
need curl curl
compose=(docker compose)
"${compose[@]}" version &> /dev/null || { need docker-compose docker-compose && compose=(docker-compose); }
make_scratch
pinned() {
    "$reprove" image list --json | jq -er --arg name "$1" '.images[] | select(.name == $name) | .id'
}
python=$(pinned python)

# Stands in for the official Rust image: the stock one, with the locked crates. Optimising would only take time.
cargo vendor --locked "$scratch/builder/vendor" 2> /dev/null | sed "s|$scratch/builder||" > "$scratch/config.toml"
printf '[profile.release]\nopt-level = 0\n' >> "$scratch/config.toml"
mv "$scratch/config.toml" "$scratch/builder/"
printf 'FROM %s\nCOPY vendor /vendor\nCOPY config.toml /.cargo/\n' "$(pinned rust)" > "$scratch/builder/Dockerfile"
builder=$(docker build --quiet "$scratch/builder")
REPROVE_IMAGE=$(docker build --quiet --network none --build-arg "BUILDER=$builder" --build-arg "BASE=$python" .)

DOCKER_GID=$(stat -c %g /var/run/docker.sock)
export REPROVE_IMAGE DOCKER_GID REPROVE_SOCKET_DIR=$scratch/run REPROVE_SOCKET=$scratch/run/reprove.sock
install --directory --owner 10001 --mode 2750 "$REPROVE_SOCKET_DIR"
compose+=(--file "$PWD/packaging/compose.yaml" --project-name "reprove-check-$$")
trap '"${compose[@]}" down --volumes; rm -rf "$scratch"' EXIT
"${compose[@]}" up --detach --no-build
timeout 30 bash -c "until [ -S '$REPROVE_SOCKET' ]; do sleep 0.2; done" || fail "$("${compose[@]}" logs)"
"$reprove" image pin python "$python"
exits 1 "$reprove" verify-run --run examples/lie/run.json --claims examples/lie/claims.json
scripts/check api-example
