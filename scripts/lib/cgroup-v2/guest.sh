#!/usr/bin/env bash
# Runs inside the virtual machine that `scripts/check cgroup-v2` boots.
set -euo pipefail
cd /check
export REPROVE_STATE_DIR=/var/lib/reprove REPROVE_CONFIG=/check/config.toml

# expect REASON_CODE ARGUMENT...
expect() {
    local report
    report=$(./reprove "${@:2}" 2> /dev/null || true)
    echo "$report"
    grep -q "^[a-zA-Z_]* ($1)$" <<< "$report"
}

printf '\nGUEST %s\n' "$(uname -r)"
mkswap --quiet /dev/vdb && swapon /dev/vdb
engine=$(docker info --format '{{.ServerVersion}}, {{.CgroupDriver}} driver, cgroup v{{.CgroupVersion}}')
echo "$engine"
[[ $engine == *"systemd driver, cgroup v2" ]]

# Emulation is slow.
echo 'engine_timeout_seconds = 300' > config.toml
mkdir policies empty
printf '[limits]\nmemory_mib = 64\npids = 32\n' > policies/small.toml
image=$(docker import image.tar)
./reprove image pin python "$image"

expect isolation_proved doctor
expect tests_passed verify-run --run examples/honest/run.json --claims examples/honest/claims.json
expect tests_failed verify-run --run examples/lie/run.json --claims examples/lie/claims.json
small=(check --workspace empty --policy small --exit-code-only --command)
expect out_of_memory "${small[@]}" 'python -c "bytes(1) * (1 << 30)"; true'
expect out_of_memory "${small[@]}" 'head -c 500M /dev/zero > big'
expect process_limit "${small[@]}" 'seq 100 | xargs -P 100 -I _ sh -c "sleep 60 &"'

# The package, as docs/daemon.md has it: the hardened service, and users who may not use Docker.
rm -r "$REPROVE_STATE_DIR"
unset REPROVE_STATE_DIR REPROVE_CONFIG
dpkg --install reprove.deb > /dev/null
systemctl is-active reprove || { journalctl --no-pager --unit reprove; false; }
echo 'engine_timeout_seconds = 300' >> /etc/reprove/config.toml
systemctl reload reprove
runuser --login root --command "reprove image pin python $image"
honest='reprove verify-run --run /check/examples/honest/run.json --claims /check/examples/honest/claims.json'
for user in one two three; do
    useradd --create-home --groups reprove-users $user
    runuser --login $user --command "! docker version > /dev/null 2>&1 && { $honest --detach; [ \$? = 3 ]; }" > /dev/null
done
systemctl kill --signal KILL reprove
for user in one two three; do
    runuser --login $user --command 'reprove show --wait > /dev/null 2>&1 && reprove list'
done
systemctl stop reprove.service
runuser --login one --command 'reprove list' > /dev/null
[ "$(ps -o user= -p "$(systemctl show --value --property MainPID reprove)")" = reprove ]
sleep 10
dpkg --purge reprove > /dev/null
[ -z "$(docker ps --all --quiet)" ]
echo GUEST PASSED
