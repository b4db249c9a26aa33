# shellcheck shell=bash
# Finds or installs what builds and tests need. Sourced from the top of the checkout.

# The distribution's own, which is the one that has its pytest.
# shellcheck disable=SC2034
python=/usr/bin/python3
cache=${XDG_CACHE_HOME:-$HOME/.cache}/mcd-agent
PATH=$PATH:/usr/sbin:/sbin

declare -A apt_packages=(
    [build]="g++ meson ninja-build pkgconf libboost-filesystem-dev libcli11-dev libcurl4-openssl-dev libfmt-dev
        libostree-dev libselinux1-dev libspdlog-dev libssl-dev libsystemd-dev libtomlplusplus-dev libyaml-dev
        libprotozero-dev nlohmann-json3-dev zlib1g-dev"
    [unit]="catch2 tzdata"
    [test]="python3-pytest python3-grpcio python3-yaml acl attr ca-certificates curl debootstrap e2fsprogs etcd-server git iproute2 jq
        openssl ostree patch procps prometheus rpm strace systemd systemd-container xfsprogs containerd ignition passwd"
    [sanitize]="clang libclang-rt-dev lld llvm"
    [lint]="clang-format clang-tidy mypy python3-pytest python3-typeshed shellcheck"
    [vm]="qemu-system-x86"
    [rpm]="binutils file git man-db rpm rpmlint"
    [image]="binutils buildah crun podman"
    [gcc11]="g++-11"
)
# Debian 13 has no g++ 11, so there the RPM is built with the default compiler.
if grep -qsx ID=debian /etc/os-release && ! grep -qx VERSION_CODENAME=bookworm /etc/os-release; then
    apt_packages[gcc11]=
fi
declare -A dnf_packages=(
    [build]="gcc-c++ meson ninja-build pkgconf-pkg-config findutils boost-devel boost-static cli11-devel fmt-devel
        json-devel libcurl-devel libselinux-devel libyaml-devel openssl-devel ostree-devel spdlog-devel systemd-devel
        protozero-devel tomlplusplus-devel zlib-devel"
    [unit]="catch2-devel tzdata"
    [test]="python3-pytest python3-grpcio python3-pyyaml acl attr debootstrap e2fsprogs etcd git-core golang-github-prometheus iproute
        jq openssl ostree patch procps-ng rpm-build strace systemd systemd-container util-linux xfsprogs containerd
        ignition-validate shadow-utils"
    [sanitize]="clang compiler-rt lld llvm"
    [lint]="clang-tools-extra python3-mypy python3-pytest python3-types-pyyaml ShellCheck"
    [vm]="qemu-kvm"
    [rpm]="git-core man-db rpm-build rpmlint systemd-rpm-macros"
    [image]="binutils buildah crun podman"
    [gcc11]="gcc-c++"
)

have() { command -v "$1" >/dev/null; }

# With neither root nor sudo the command runs as it is, and says for itself what it may not do.
as_root() {
    if [ "$(id -u)" != 0 ] && have sudo; then sudo "$@"; else "$@"; fi
}

# Debian starts a server as it installs it, and at each boot. The tests start their own.
apt_install() (
    policy=/usr/sbin/policy-rc.d
    as_root apt-get -o DPkg::Lock::Timeout=300 update -q || echo "Some package lists are out of date" >&2
    if [ ! -e $policy ]; then
        trap 'as_root rm -f $policy' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
        as_root chmod 755 $policy
    fi
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -o DPkg::Lock::Timeout=300 install -qy --no-install-recommends "$@"
    for package in "$@"; do
        case $package in
        containerd | etcd-server | prometheus) as_root systemctl --root=/ disable "${package%-server}.service" ;;
        esac
    done
)

dnf_install() {
    # A test whose program the distribution lacks is skipped, and meson names a missing library.
    local options=(-y --setopt=strict=0 --setopt=install_weak_deps=False)
    if [ -n "$(rpm --eval '%{?rhel}')" ]; then
        rpm -q epel-release >/dev/null || as_root dnf install -y epel-release
        options+=("--enablerepo=crb,codeready-builder-for-*-$(uname -m)-rpms")
    fi
    as_root dnf install "${options[@]}" "$@"
}

# need_packages GROUP...
need_packages() {
    local group package missing=()
    if have apt-get; then
        for group in "$@"; do
            for package in ${apt_packages[$group]}; do
                dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
                    missing+=("$package")
            done
        done
        [ ${#missing[@]} = 0 ] || apt_install "${missing[@]}"
    elif have dnf; then
        for group in "$@"; do
            for package in ${dnf_packages[$group]}; do
                rpm -q --whatprovides "$package" >/dev/null || missing+=("$package")
            done
        done
        [ ${#missing[@]} = 0 ] || dnf_install "${missing[@]}"
    else
        echo "Neither apt nor dnf is here, so nothing is installed. The packages are listed in ${BASH_SOURCE[0]}." >&2
    fi
}

# conda_install PREFIX PACKAGE...
conda_install() {
    local installer
    installer=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    rm -rf "$1"
    "$installer" create -qy -p "$1" --override-channels -c conda-forge "${@:2}"
}

find_kubernetes() {
    local prefix=$cache/kubernetes-1.34
    local PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH:$prefix/bin
    if ! have kube-apiserver || ! have kubectl; then
        conda_install "$prefix" kubernetes-server=1.34 kubernetes-client=1.34 || return 1
    fi
    KUBEBUILDER_ASSETS=$(dirname "$(command -v kube-apiserver)")
    export KUBEBUILDER_ASSETS
}

find_oc() {
    local prefix=$cache/openshift-4.20
    PATH=$PATH:$prefix/bin
    have oc || conda_install "$prefix" openshift-cli=4.20
}

# Tests that need a missing part are skipped.
find_rig_parts() {
    mkdir -p "$cache"
    find_kubernetes || echo "No kube-apiserver and kubectl: put them on PATH, or install micromamba" >&2
    find_oc || echo "No oc: put it on PATH, or install micromamba" >&2
    if [ -z "${MCD_TEST_TREE:-}" ]; then
        MCD_TEST_TREE=$(with_rig_parts tests/rigs/tree.sh) || echo "No Debian tree for the container rigs" >&2
    fi
    if [ -z "${MCD_TRIXIE_TREE:-}" ]; then
        MCD_TRIXIE_TREE=$(with_rig_parts tests/rigs/tree.sh trixie) || echo "No Debian 13 tree for the OS tests" >&2
    fi
    export MCD_TEST_TREE MCD_TRIXIE_TREE
}

find_vm_parts() {
    MCD_VM_TREE=${MCD_VM_TREE:-$(with_rig_parts tests/rigs/vm-tree.sh)}
    MCD_VM_COREOS_TREE=${MCD_VM_COREOS_TREE:-$(with_rig_parts tests/rigs/vm-coreos-tree.sh)}
    export MCD_VM_TREE MCD_VM_COREOS_TREE
}

# Runs a command as root, with the variables that sudo would drop.
with_rig_parts() {
    local name variables=("PATH=$PATH" "XDG_CACHE_HOME=${cache%/*}")
    for name in CI DEBIAN_MIRROR KUBEBUILDER_ASSETS http_proxy "${!MCD_@}"; do
        if [ -n "${!name:-}" ]; then variables+=("$name=${!name}"); fi
    done
    as_root env "${variables[@]}" "$@"
}
