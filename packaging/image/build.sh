#!/bin/bash
# build.sh BUILD_DIR [--base IMAGE | --overlay IMAGE] [--arch ARCH] [--not-for-el9]: builds an image of that build's
# executables, and prints its name. Nothing is pulled, so IMAGE must be in buildah's storage. Without one, the base is
# made of this machine's files, or for another architecture of those in BUILD_DIR/sysroot.
set -euo pipefail

usage() { echo "usage: $0 BUILD_DIR [--base IMAGE | --overlay IMAGE] [--arch ARCH] [--not-for-el9]" >&2 && exit 2; }
[ $# -gt 0 ] || usage
here=$(dirname "$0")
# shellcheck source=packaging/image/architectures.sh
source "$here/architectures.sh"
build=$1
shift
name=mcd-agent file=Containerfile base='' for_el9=true arch=$(uname -m) suffix=''
while [ $# -gt 0 ]; do
    case $1 in
    --base | --overlay)
        if [ $# = 1 ] || [ -n "$base" ]; then usage; fi
        [ "$1" = --base ] || name=machine-config-operator-mcd-agent file=Containerfile.overlay
        base=$2
        shift
        ;;
    --arch)
        [ $# -gt 1 ] || usage
        arch=$2 suffix=-$2
        shift
        ;;
    --not-for-el9) for_el9=false ;;
    *) usage ;;
    esac
    shift
done
image=localhost/$name:$("$here/../version.sh")$suffix
system='' strip=strip options=(--arch "${oci_name[$arch]}")
if [ "$arch" != "$(uname -m)" ]; then
    system=$(realpath "$build/sysroot")
    strip=${triplet[$arch]}-strip
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
context=$work/context
executables=("$context"/usr/{bin/mcd-agent,libexec/mcd-agent/mcd-agent-ostree})

# Has the loader list what an executable needs. It cannot see that libcurl is among that.
libraries_of() {
    local trace=LD_TRACE_LOADED_OBJECTS=1 preload=LD_PRELOAD=libcurl.so.4
    if [ -z "$system" ]; then env $trace $preload "$1"; else "qemu-$arch" -L "$system" -E $trace -E $preload "$1"; fi |
        grep -o '/[^ ]*'
}

# The shell, the libraries that it and the agent load, and the CA bundle.
make_base() {
    local root=$work/base path container
    mkdir -p "$root/tmp"
    for path in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
        if [ -e "$path" ]; then cp --dereference --parents "$path" "$root"; fi
    done
    for path in /bin/sh /etc/os-release $(
        for program in "${executables[@]}" "$system/bin/sh"; do libraries_of "$program"; done | sort -u
    ); do
        install -D --mode="$(stat -Lc %a "$system$path")" "$system$path" "$root$path"
    done
    # The build cannot run another architecture's commands, so the check that it would end with is made here.
    if [ -n "$system" ]; then "qemu-$arch" -L "$root" "${executables[0]}" --version >&2; fi
    container=$(buildah from "${options[@]}" scratch)
    buildah copy --quiet "$container" "$root" /
    buildah config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$container"
    buildah commit --quiet --rm "$container" "$base"
}

umask 022
install -D --strip "--strip-program=$strip" -t "$context/usr/bin" "$build/mcd-agent"
ln -s mcd-agent "$context/usr/bin/kubectl-mcd"
install -D --strip "--strip-program=$strip" -t "$context/usr/libexec/mcd-agent" "$build/daemon/os/mcd-agent-ostree"
cp "$here/add-libraries.sh" "$context"
if $for_el9 && ! "$here/check-el9.sh" "${executables[@]}"; then
    echo "Both executables also run with the node's own libraries, so this image would fail on an EL9 node." \
        "Compile on EL9 or Debian 12, in a container if need be." \
        "If the nodes' OS is as new as this machine's, add --not-for-el9." >&2
    exit 1
fi
if [ -z "$base" ]; then
    base=localhost/mcd-agent-base$suffix
    make_base >/dev/null
    [ -z "$system" ] || options+=(--target copied)
fi
buildah bud --isolation chroot --pull-never "${options[@]}" --build-arg "BASE=$base" --tag "$image" \
    --file "$here/$file" "$context" >&2
echo "$image"
