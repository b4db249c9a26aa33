#!/bin/sh
# Prints the path of the tree from which vm_coreos.py makes its disks, and makes it if it is not cached. It is Debian
# sid, the only suite whose libostree has composefs and whose GRUB reads boot loader entries. Making it needs root and
# the network, so run this outside box.sh. DEBIAN_MIRROR chooses another mirror.
set -eu

packages="systemd systemd-sysv dbus udev kmod login passwd iproute2 attr rpm dracut ostree ostree-boot composefs
    grub-pc-bin grub2-common policycoreutils selinux-utils podman crun openssh-server xfsprogs libcurl4t64 libyaml-0-2"
policy=selinux-policy-default
kernel=linux-image-cloud-amd64
# Debian's policy knows these permissions and grants them to nobody, so nothing could load a kernel.
rules="(allow domain file_type (system (kexec_image_load kexec_initramfs_load)))"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/mcd-agent
tree=$cache/vm-coreos-tree-$(echo "$packages $policy $kernel $rules" | sha256sum | cut -c1-12)

logged() {
    "$@" >>"$tree.log" 2>&1 || {
        tail -n 20 "$tree.log" >&2
        exit 1
    }
}
inside() {
    unshare --mount --pid --fork --kill-child --root "$tree.new" --mount-proc env DEBIAN_FRONTEND=noninteractive "$@"
}

if [ ! -d "$tree" ]; then
    mkdir -p "$cache"
    exec 9>"$tree.lock"
    flock 9
fi
if [ ! -d "$tree" ]; then
    echo "Making a Debian sid tree in $tree" >&2
    rm -rf --one-file-system "$tree.new" "$tree.log"
    mkdir -p "$tree.new/etc/dpkg/dpkg.cfg.d"
    cd "$tree.new"
    printf '%s\n' force-unsafe-io 'path-exclude=/usr/share/doc/*' 'path-exclude=/usr/share/locale/*' \
        'path-exclude=/usr/share/man/*' >etc/dpkg/dpkg.cfg.d/test-tree
    logged unshare --mount debootstrap --variant=minbase sid . ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
    cp --remove-destination /etc/resolv.conf /etc/hosts etc
    # The tree reaches the mirror as this machine does.
    apt-config dump 2>/dev/null | grep -E '^Acquire::(https?::|Check-)' >etc/apt/apt.conf.d/machine || true
    printf '#!/bin/sh\nexit 101\n' >usr/sbin/policy-rc.d
    chmod 755 usr/sbin/policy-rc.d

    logged inside apt-get update
    # shellcheck disable=SC2086
    logged inside apt-get install -y --no-install-recommends $packages
    # The package's script can ask semodule to disable a module that the policy has dropped.
    if ! inside apt-get install -y --no-install-recommends $policy >>"$tree.log" 2>&1; then
        sed -i '/notdefault=/s/\blikewise\b//' var/lib/dpkg/info/$policy.postinst
        logged inside dpkg --configure -a
    fi
    echo "$rules" >tmp/kexec.cil
    logged inside semodule --noreload --store=default --install=/tmp/kexec.cil
    # The rig makes its own initramfs, and needs only dracut's tools for that.
    rm -f etc/kernel/postinst.d/dracut
    logged inside apt-get install -y --no-install-recommends $kernel
    logged inside apt-get clean

    version=$(ls usr/lib/modules)
    cp --dereference "boot/vmlinuz-$version" kernel
    mv kernel "usr/lib/modules/$version/vmlinuz"
    rm -rf boot/* vmlinuz* initrd.img* var/lib/apt/lists/*_* etc/apt/apt.conf.d/machine
    mv "$tree.new" "$tree"
fi
echo "$tree"
