#!/bin/bash
# build-list.sh 'ARCH...' [ARG...]: builds an image for each architecture, and prints the name of their manifest list.
# This machine's executables are in build/, and another's in build-ARCH/. The arguments go to build.sh.
set -euo pipefail

images=()
for arch in $1; do
    build=build-$arch
    [ "$arch" != "$(uname -m)" ] || build=build
    images+=("$("$(dirname "$0")/build.sh" "$build" --arch "$arch" "${@:2}")")
done
list=${images[0]%-*}
# An earlier build has left a list of that name, or an image.
buildah manifest rm "$list" &>/dev/null || buildah rmi "$list" &>/dev/null || true
buildah manifest create "$list" "${images[@]/#/containers-storage:}" >&2
echo "$list"
