#!/bin/sh
# tree.sh [SUITE]: prints the path of a minimal Debian tree for the container rigs to boot, and makes it if it is not
# cached. SUITE is bookworm, or trixie, which also has podman, skopeo and a registry, and OpenSSH, chrony and
# NetworkManager, which are not enabled. The default is the older one,
# unless this machine's C library is newer than its own, so that what is compiled here would not start there.
# Making it needs root and the network, so run this outside box.sh. DEBIAN_MIRROR chooses another mirror.
set -eu

glibc=$(getconf GNU_LIBC_VERSION | cut -d. -f2)
if [ "$glibc" -le 36 ]; then suite=${1:-bookworm}; else suite=${1:-trixie}; fi
case $suite in
bookworm) particular=libcurl4,libyaml-0-2,libselinux1,libssl3,zlib1g,libstdc++6 ;;
trixie)
    particular=libcurl4t64,libyaml-0-2,libselinux1,libssl3t64,zlib1g,libstdc++6,podman,crun,skopeo,docker-registry
    particular=$particular,openssh-server,chrony,network-manager
    ;;
*) echo "usage: tree.sh [bookworm|trixie]" >&2 && exit 2 ;;
esac
packages=systemd,systemd-sysv,dbus,udev,kmod,ostree,ostree-boot,rpm,$particular

cache=${XDG_CACHE_HOME:-$HOME/.cache}/mcd-agent
# Each would be a process in every boot and reload, and no test has a use for it.
generators="cryptsetup getty gpt-auto hibernate-resume integritysetup rc-local run ssh system-update sysv tpm2 veritysetup"
tree=$cache/tree-$(echo "$packages $generators" | sha256sum | cut -c1-12)

if [ ! -d "$tree" ]; then
    mkdir -p "$cache"
    exec 9>"$tree.lock"
    flock 9
fi
if [ ! -d "$tree" ]; then
    echo "Making a Debian $suite tree in $tree" >&2
    rm -rf --one-file-system "$tree.new"
    # The tree only counts once it is renamed, so dpkg need not flush each file.
    mkdir -p "$tree.new/etc/dpkg/dpkg.cfg.d"
    printf '%s\n' force-unsafe-io 'path-exclude=/usr/share/doc/*' 'path-exclude=/usr/share/locale/*' \
        >"$tree.new/etc/dpkg/dpkg.cfg.d/test-tree"
    # The mount namespace takes debootstrap's /proc and /sys with it, also when it is interrupted.
    if ! unshare --mount debootstrap --variant=minbase --include="$packages" "$suite" "$tree.new" \
        ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >"$tree.log" 2>&1; then
        tail -n 20 "$tree.log" >&2
        exit 1
    fi
    find "$tree.new/etc/systemd/system" \( -lname '*/ssh*' -o -lname '*/chrony*' -o -lname '*/NetworkManager*' \) -delete
    for name in $generators; do rm -f "$tree.new/usr/lib/systemd/system-generators/systemd-$name-generator"; done
    rm -rf "$tree.new"/var/cache/apt/archives/*.deb "$tree.new"/var/lib/apt/lists/*_*
    mv "$tree.new" "$tree"
fi
echo "$tree"
