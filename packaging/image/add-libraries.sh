#!/bin/sh
# Runs inside an image build. Installs the agent's libraries if the base lacks one, and fails unless both executables
# then load. It needs only a shell, since a base may have nothing else.
set -eu

# Prints what the loader misses: a library, or a version of one. The agent loads libcurl itself, on first use.
missing() {
    for program in /usr/bin/mcd-agent /usr/libexec/mcd-agent/mcd-agent-ostree; do
        LD_PRELOAD=libcurl.so.4 LD_TRACE_LOADED_OBJECTS=1 $program 2>&1 | while read -r line; do
            case $line in *"not found"* | *"cannot be preloaded"*) echo "$program: $line" ;; esac
        done
    done
}

if [ -n "$(missing)" ] && installer=$(command -v microdnf || command -v dnf); then
    # libcurl is not named: the installer itself needs one of its two conflicting packages.
    $installer install -y --nodocs --setopt=install_weak_deps=0 \
        libselinux libstdc++ libyaml openssl-libs ostree-libs systemd-libs zlib
    $installer clean all
fi
if [ -n "$(missing)" ]; then
    missing >&2
    echo "The agent cannot run on this base. Add these libraries, or compile on the base's distribution." >&2
    exit 1
fi
mcd-agent --version
