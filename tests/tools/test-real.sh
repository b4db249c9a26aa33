#!/bin/bash
# What `./dev test-real` does once the packages are there. Run from the top of the checkout.
# An option such as --next-source reaches the tests as MCD_REAL_NEXT_SOURCE.
set -euo pipefail
source tests/tools/machine.sh
source tests/tools/builds.sh
source tests/tools/cross.sh

folders=() for_pytest=()
while [ $# -gt 0 ]; do
    case $1 in
    --controller | --daemon | --operator | --source | --next-programs | --next-source | --crio | --greenboot | --older-build)
        value=$(realpath --canonicalize-existing "${2:?$1 needs a path}")
        ;;
    --feature-set) value=${2:?$1 needs a name} ;;
    --arch) value=$(chosen_architectures "${2:?$1 needs a list}") ;;
    tests/*) folders+=("$1") && shift && continue ;;
    *) for_pytest+=("$1") && shift && continue ;;
    esac
    export "MCD_REAL_$(tr a-z- A-Z_ <<<"${1#--}")=$value"
    shift 2
done
[ -n "${!MCD_REAL_*}" ] || { ./dev help >&2 && exit 2; }
if [ ${#folders[@]} = 0 ]; then
    folders=(tests/real tests/cluster/real tests/os/real)
    # The pools' rig makes its own base config, which the operator's whole controller would replace.
    [ -z "${MCD_REAL_CONTROLLER:-}" ] || [ -n "${MCD_REAL_OPERATOR:-}" ] || folders+=(tests/pool tests/pool/real)
fi

status=0
[ -n "${MCD_BUILD_DIR:-}" ] || build_agent
for arch in ${MCD_REAL_ARCH:-}; do
    build_agent_for "$arch"
    # The emulator is too slow for the whole simulation.
    [ "$arch" = "$(uname -m)" ] || MCD_SEQUENCES=1000 \
        meson test -C "build-$arch" --suite unit --no-suite root --print-errorlogs --timeout-multiplier 10 || status=1
done
find_rig_parts
# A box for each, since the conftest.py files of two folders cannot be loaded together.
for folder in "${folders[@]}"; do
    with_rig_parts tests/rigs/box.sh "$python" -B -m pytest "$folder" "${for_pytest[@]}" || status=1
done
exit $status
