# shellcheck shell=bash disable=SC2154
# Builds for other architectures, with Debian's cross compilers. Sourced from the top of the checkout, after machine.sh.
source packaging/image/architectures.sh

# chosen_architectures all|ARCH,ARCH...
chosen_architectures() {
    local arch chosen=${1//,/ }
    [ "$1" != all ] || chosen=${architectures[*]}
    for arch in $chosen; do
        [ -n "${triplet[$arch]:-}" ] || { echo "$arch is none of: all ${architectures[*]}" >&2 && return 2; }
    done
    echo "$chosen"
}

# Prints the path of that architecture's libraries and headers, of this machine's release of Debian.
find_sysroot() {
    local suite packages sysroot link
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    packages=$(grep -o '[^ ]*-dev' <<<"${apt_packages[build]}" | paste -sd,),catch2,tzdata,dash,base-files
    sysroot=$cache/sysroot-$1-$(sha256sum <<<"$suite $packages" | cut -c1-12)
    if [ ! -d "$sysroot" ]; then
        as_root rm -rf --one-file-system "$sysroot.new"
        as_root mmdebstrap --quiet --variant=extract "--architectures=${debian_name[$1]}" "--include=$packages" \
            "$suite" "$sysroot.new" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >&2
        # An absolute link would lead to this machine's own file.
        find "$sysroot.new" -lname '/*' | while read -r link; do
            as_root ln -sfnr "$sysroot.new$(readlink "$link")" "$link"
        done
        as_root mv "$sysroot.new" "$sysroot"
    fi
    echo "$sysroot"
}

# configure_for ARCH: build-ARCH/, whose tests run under qemu-user. build-ARCH/sysroot leads to its libraries.
configure_for() {
    local sysroot libraries prefix=${triplet[$1]} endian=little
    have apt-get || { echo "Only Debian can build for another architecture" >&2 && return 1; }
    apt_packages[cross]="g++-${prefix/_/-} mmdebstrap qemu-user"
    need_packages cross
    sysroot=$(set -e && find_sysroot "$1")
    libraries=$sysroot/usr/lib/$prefix
    [ "$1" != s390x ] || endian=big
    mkdir -p "build-$1"
    ln -sfn "$sysroot" "build-$1/sysroot"
    cat >"build-$1/cross.ini" <<END
[binaries]
cpp = ['$prefix-g++', '--sysroot=$sysroot']
ar = '$prefix-ar'
strip = '$prefix-strip'
pkgconfig = 'pkg-config'
exe_wrapper = ['qemu-$1', '-L', '$sysroot']

[properties]
sys_root = '$sysroot'
pkg_config_libdir = '$libraries/pkgconfig:$sysroot/usr/lib/pkgconfig:$sysroot/usr/share/pkgconfig'
boost_includedir = '$sysroot/usr/include'
boost_librarydir = '$libraries'

[host_machine]
system = 'linux'
cpu_family = '${1%le}'
cpu = '$1'
endian = '$endian'
END
    configure "build-$1" "--cross-file=build-$1/cross.ini" -Dunity=on
}

# build_agent_for ARCH...
build_agent_for() {
    local arch
    for arch in "$@"; do
        if [ "$arch" = "$(uname -m)" ]; then
            build_agent
        else
            configure_for "$arch"
            ninja -C "build-$arch" mcd-agent daemon/os/mcd-agent-ostree
        fi
    done
}
