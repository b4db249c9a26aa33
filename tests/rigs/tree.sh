#!/bin/sh
# Prints the path of the minimal Debian 12 tree that the container rigs boot, and makes it if it is not cached.
# Making it needs root and the network, so run this outside box.sh. DEBIAN_MIRROR chooses another mirror.
set -eu

packages=systemd,systemd-sysv,dbus,udev,kmod,ostree,ostree-boot,rpm
packages=$packages,libcurl4,libyaml-0-2,libselinux1,libssl3,zlib1g,libstdc++6

cache=${XDG_CACHE_HOME:-$HOME/.cache}/mcd-agent
tree=$cache/tree-$(echo "$packages" | sha256sum | cut -c1-12)

if [ ! -d "$tree" ]; then
    mkdir -p "$cache"
    exec 9>"$tree.lock"
    flock 9
fi
if [ ! -d "$tree" ]; then
    echo "Making a Debian 12 tree in $tree" >&2
    rm -rf --one-file-system "$tree.new"
    # The tree only counts once it is renamed, so dpkg need not flush each file.
    mkdir -p "$tree.new/etc/dpkg/dpkg.cfg.d"
    printf '%s\n' force-unsafe-io 'path-exclude=/usr/share/doc/*' 'path-exclude=/usr/share/locale/*' \
        >"$tree.new/etc/dpkg/dpkg.cfg.d/test-tree"
    # The mount namespace takes debootstrap's /proc and /sys with it, also when it is interrupted.
    if ! unshare --mount debootstrap --variant=minbase --include="$packages" bookworm "$tree.new" \
        ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >"$tree.log" 2>&1; then
        tail -n 20 "$tree.log" >&2
        exit 1
    fi
    rm -rf "$tree.new"/var/cache/apt/archives/*.deb "$tree.new"/var/lib/apt/lists/*_*
    mv "$tree.new" "$tree"
fi
echo "$tree"
