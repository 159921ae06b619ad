#!/usr/bin/env bash
# Tries the sandbox and the Debian package in a virtual machine with cgroup v2.
#
# Usage: scripts/check cgroup-v2 REPROVE
#
# The machine is Debian trixie with systemd, swap, a newer engine and no network. It runs lib/cgroup-v2/guest.sh.
# Needs root on x86-64, and the stock image python pinned.
reprove=$(realpath "$1")
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need mmdebstrap mmdebstrap debian-archive-keyring
need qemu-system-x86_64 qemu-system-x86
need mke2fs e2fsprogs
need jq jq
make_scratch
root=$scratch/root

mmdebstrap --quiet --variant=apt --include=linux-image-cloud-amd64,systemd-sysv,dbus,udev,kmod,apparmor,procps,docker.io,docker-cli \
    trixie "$root"
mkdir "$root/check"
cp -r examples scripts/lib/cgroup-v2/guest.sh "$root/check/"
cp "$reprove" "$root/check/reprove"
cp "$(scripts/build-deb "$reprove")" "$root/check/reprove.deb"
image=$("$reprove" image list --json | jq -er '.images[] | select(.name == "python") | .id')
container=$(docker create --network none "$image" true)
docker export --output "$root/check/image.tar" "$container"
docker rm "$container" > /dev/null
cp scripts/lib/cgroup-v2/check.service "$root/etc/systemd/system/"
mke2fs -q -t ext4 -d "$root" "$scratch/disk" 5G > /dev/null
truncate -s 1G "$scratch/swap"

timeout 1200 qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 3G -nic none -nographic -no-reboot \
    -kernel "$root"/boot/vmlinuz-* -initrd "$root"/boot/initrd.img-* \
    -drive "file=$scratch/disk,if=virtio,format=raw,cache=unsafe" -drive "file=$scratch/swap,if=virtio,format=raw" \
    -append 'root=/dev/vda rw console=ttyS0 quiet loglevel=1 panic=-1 systemd.unit=check.service' \
    < /dev/null | tee "$scratch/console" | sed -n '/^GUEST/,$p'
grep -q '^GUEST PASSED' "$scratch/console" || fail "the guest's checks did not pass"
