# Sourced by the other scripts. Moves to the repository's root.
# shellcheck shell=bash
set -euo pipefail
script=$(realpath "$0")
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

fail() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

has() {
    command -v "$1" > /dev/null
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_install() {
    has apt-get || fail "install these, under your system's names for them, and run this again: $*"
    echo "Installing $*" >&2
    as_root apt-get update -qq || echo "Some package lists were not updated." >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" > /dev/null
}

# need PROGRAM PACKAGE...
need() {
    has "$1" || apt_install "${@:2}"
}

need_build_tools() {
    has cargo || fail "install Rust 1.95 or later first"
    need cc gcc libc6-dev
    need git git
}

engine_answers() {
    docker version &> /dev/null
}

install_engine() {
    # An ordinary user's PATH may lack the folders in which the engine is installed.
    PATH=$PATH:/usr/sbin:/sbin
    need dockerd docker.io
    # From Debian 13 on, the client is a package of its own.
    need docker docker-cli
}

# need_engine ARGUMENT...
# Returns once an engine answers. With no init system to start one, this runs the calling script again, with these
# arguments, beside an engine of its own. An engine that is there is never replaced or reconfigured.
need_engine() {
    engine_answers && return
    if [ -n "${DOCKER_HOST:-}" ]; then
        has docker || fail "DOCKER_HOST is set, and there is no docker command to reach it with. Install Docker's client."
        fail "no engine answers at DOCKER_HOST ($DOCKER_HOST). Start that engine, or unset the variable."
    fi
    refuse_a_closed_engine
    install_engine
    engine_answers && return
    if ! systemctl list-unit-files docker.service &> /dev/null || ! systemctl show-environment &> /dev/null; then
        echo "No init system runs Docker here, so an engine is started for as long as this script runs." >&2
        exec scripts/with-engine "$script" "$@"
    fi
    as_root systemctl start docker.service
    refuse_a_closed_engine
    engine_answers || fail "Docker was started, and does not answer. See: journalctl --unit docker"
}

# Access to the engine is as good as root, so that is the user's to grant.
refuse_a_closed_engine() {
    if [[ $(docker version 2>&1) == *"permission denied"* ]]; then
        fail "Docker is running, and you may not use it. Run 'sudo usermod -aG docker $(id -un)', and log in again."
    fi
}

need_cluster_tools() {
    need cc gcc libc6-dev
    need containerd containerd
    need docker-registry docker-registry
    need ip iproute2
    need openssl openssl
    need pgrep procps
    need /usr/lib/cni/bridge containernetworking-plugins
    # Later kubelets refuse cgroup v1.
    [ -d target/cluster-tools ] || micromamba create --quiet --yes --prefix "$PWD/target/cluster-tools" \
        --channel conda-forge kubernetes-{server,client}=1.34 etcd
}

# build_images REPROVE NAME...
build_images() {
    local reprove=$1 name
    # With mmdebstrap no registry is needed. Root gets it at once; others are asked only if the registry fails.
    if [ "$(id -u)" = 0 ] && has apt-get; then
        need mmdebstrap mmdebstrap debian-archive-keyring
    fi
    for name in "${@:2}"; do
        "$reprove" image build "$name" && continue
        has mmdebstrap && fail "the image $name was not built"
        apt_install mmdebstrap debian-archive-keyring uidmap
        "$reprove" image build "$name"
    done
}

# exits CODE COMMAND...
exits() {
    local code=0
    "${@:2}" || code=$?
    [ "$code" = "$1" ] || fail "expected exit $1 and got $code from: ${*:2}"
}

# run_examples REPROVE FOLDER
# Verifies the honest claim and the lie in FOLDER/examples, from that folder.
run_examples() {
    (
        cd "$2"
        exits 0 "$1" verify-run --run examples/honest/run.json --claims examples/honest/claims.json
        exits 1 "$1" verify-run --run examples/lie/run.json --claims examples/lie/claims.json
    )
}

# A job may have ended already, which must not cut the rest of a clean-up short.
end_jobs() {
    jobs -p | xargs -r kill 2> /dev/null || true
    wait || true
}

# Sets $scratch to a folder that is removed on exit, when this script's background jobs are ended too.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'end_jobs; rm -rf "$scratch"' EXIT
}
