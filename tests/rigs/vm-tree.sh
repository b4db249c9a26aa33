#!/bin/sh
# Prints the path of the tree that qemu boots, and makes it if it is not cached: tree.sh's, with a kernel, an initramfs
# that knows ostree, and a container runtime. Making it needs root and the network, so run this outside box.sh.
set -eu

packages="dracut containerd runc iproute2"
kernel=linux-image-cloud-amd64

base=$("$(dirname "$0")/tree.sh")
tree=${base%/*}/vm-tree-$(echo "$base $packages $kernel" | sha256sum | cut -c1-12)

inside() {
    unshare --mount --pid --fork --kill-child --root "$tree.new" --mount-proc \
        env DEBIAN_FRONTEND=noninteractive "$@" >>"$tree.log" 2>&1 || {
        tail -n 20 "$tree.log" >&2
        exit 1
    }
}

if [ ! -d "$tree" ]; then
    exec 9>"$tree.lock"
    flock 9
fi
if [ ! -d "$tree" ]; then
    echo "Adding a kernel to the Debian 12 tree, in $tree" >&2
    rm -rf --one-file-system "$tree.new" "$tree.log"
    cp -a "$base" "$tree.new"
    cd "$tree.new"
    cp --remove-destination /etc/resolv.conf /etc/hosts etc
    printf '#!/bin/sh\nexit 101\n' >usr/sbin/policy-rc.d
    chmod 755 usr/sbin/policy-rc.d
    mkdir -p etc/dracut.conf.d
    # Unpacking is slow under emulation.
    printf '%s\n' hostonly=no 'add_dracutmodules+=" ostree "' compress=cat >etc/dracut.conf.d/test-tree.conf
    inside apt-get update
    # shellcheck disable=SC2086
    inside apt-get install -y --no-install-recommends $packages
    # After dracut, so that the initramfs is built once.
    inside apt-get install -y --no-install-recommends $kernel
    inside apt-get clean
    inside systemctl disable containerd.service

    version=$(ls usr/lib/modules)
    mv "boot/vmlinuz-$version" "usr/lib/modules/$version/vmlinuz"
    mv "boot/initrd.img-$version" "usr/lib/modules/$version/initramfs.img"
    rm -rf boot/* vmlinuz* initrd.img* var/lib/apt/lists/*_*
    : >etc/resolv.conf
    echo node >etc/hostname
    echo "127.0.0.1 localhost node" >etc/hosts
    mv "$tree.new" "$tree"
fi
echo "$tree"
