#!/usr/bin/env bash
# Shows what `doctor` makes of runc, gVisor, Podman and rootless Docker.
#
# Usage: scripts/check engines REPROVE [runc|gvisor|podman|rootless]...
#
# It starts each engine itself. Needs root, on Debian.
reprove=$(realpath "$1")
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
for program in jq podman rootlesskit runsc; do need $program $program; done
need busybox busybox-static
need newuidmap uidmap
make_scratch
chmod 755 "$scratch"
mkdir -p "$scratch/image/bin" "$scratch/work"
cp "$(command -v busybox)" "$scratch/image/bin/sh"
echo '{}' > "$scratch/daemon.json"

dockerd_in() {
    echo dockerd --config-file="$scratch/daemon.json" --host="unix://$1/engine.sock" --pidfile="$1/pid" \
        --data-root="$1/data" --exec-root="$1/run" --containerd-namespace="check-$$" \
        --storage-driver=vfs --bridge=none --iptables=false --ip-forward=false --ip-masq=false
}

start_runc() {
    # shellcheck disable=SC2046
    exec unshare --net $(dockerd_in "$1") --add-runtime named="$(command -v runc)"
}

start_gvisor() {
    printf '#!/bin/sh\nexec runsc --network=none "$@"\n' > "$1/runsc" && chmod +x "$1/runsc"
    # shellcheck disable=SC2046
    exec unshare --net $(dockerd_in "$1") --add-runtime named="$1/runsc"
}

start_podman() {
    exec podman --root "$1/data" --runroot "$1/run" --tmpdir "$1/tmp" --storage-driver vfs --runtime runc \
        --cgroup-manager cgroupfs --events-backend file system service --time 0 "unix://$1/engine.sock"
}

# As nobody, with a subordinate range that only this mount namespace sees.
start_rootless() {
    echo nobody:200000:65536 > "$1/ids" && chown nobody "$1"
    exec unshare --mount --net sh -c "mount --bind $1/ids /etc/subuid && mount --bind $1/ids /etc/subgid &&
        exec setpriv --reuid nobody --regid nogroup --clear-groups env HOME=$1 XDG_RUNTIME_DIR=$1 \
            rootlesskit --copy-up=/etc --copy-up=/run --propagation=rslave \
            sh -c 'rm -f /run/docker /run/containerd; exec $(dockerd_in "$1") --rootless'"
}

engines=("${@:2}")
[ $# -gt 1 ] || engines=(runc gvisor podman rootless)
for engine in "${engines[@]}"; do
    home=$scratch/$engine
    mkdir -p "$home/reprove/policies"
    "start_$engine" "$home" > "$home/log" 2>&1 &
    export DOCKER_HOST=unix://$home/engine.sock REPROVE_STATE_DIR=$home/state XDG_CONFIG_HOME=$home
    until docker version &> /dev/null; do
        kill -0 $! 2> /dev/null || fail "$engine did not start: $(tail -n 5 "$home/log")"
        sleep 0.5
    done
    case $engine in runc | gvisor) echo "sandbox.runtime = 'named'" > "$home/reprove/policies/default.toml" ;; esac
    tar -c -C "$scratch/image" . | docker import - > /dev/null
    "$reprove" image pin python "$(docker images --quiet --no-trunc)" > /dev/null

    doctor=0 check=0
    "$reprove" doctor --json > "$home/doctor.json" 2> /dev/null || doctor=$?
    "$reprove" check --workspace "$scratch/work" --exit-code-only --command true &> /dev/null || check=$?
    jq -r --arg engine "$engine" '"\($engine): \(.verdict). \(.reason)"' "$home/doctor.json"
    [ $doctor$check = "$([ "$engine" = runc ] && echo 00 || echo 44)" ] || fail "doctor exited $doctor, and check $check"
    kill $! && { wait $! || true; }
done
