#!/usr/bin/env bash
# Builds the Debian package, checks its files and units, and runs the examples.
#
# Usage: scripts/check debian-package REPROVE
#
# The package is unpacked outside the checkout. The check cgroup-v2 installs it with dpkg, and starts its service.
# Needs the stock image python pinned.
reprove=$(realpath "$1")
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
make_scratch
root=$scratch/root

dpkg-deb --extract "$(scripts/build-deb "$reprove")" "$root"
"$root/usr/bin/reprove" serve --check --config "$root/etc/reprove/config.toml"
for file in man/man1/reprove-serve.1.gz bash-completion/completions/reprove zsh/vendor-completions/_reprove; do
    [ -s "$root/usr/share/$file" ] || fail "the package lacks $file"
done
cp -r examples "$scratch"
run_examples "$root/usr/bin/reprove" "$scratch"

need systemd-analyze systemd
units=("$root"/usr/lib/systemd/system/reprove.*)
sed -i "s|/usr/bin/reprove|$root&|" "${units[@]}"
said=$(systemd-analyze verify --man=no "${units[@]}" 2>&1) || fail "$said"
[[ $said != *reprove* ]] || fail "$said"
systemd-analyze security --offline=yes --threshold=15 "${units[0]}" | tail -n 1
