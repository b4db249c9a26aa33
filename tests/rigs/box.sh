#!/bin/bash
# box.sh COMMAND...: runs a command in private mount, network, PID and cgroup namespaces, with loopback up and an empty
# /run. Its processes, mounts and cgroups end with it.
#
# Where the machine allows less, it makes do with less. The command is told what it got:
#   IN_BOX=1       mounts and the network are private
#   BOX_CGROUP=1   /sys/fs/cgroup is a cgroup v2 subtree of its own, in which containers can boot
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

if [ -n "${IN_BOX:-}" ]; then exec "$@"; fi

if [ "${1:?usage: box.sh COMMAND...}" = --inside ]; then
    shift
    if [ -n "${BOX_CGROUP:-}" ]; then
        if [ "$(stat -fc %T /sys/fs/cgroup)" = cgroup2fs ]; then umount --lazy /sys/fs/cgroup; fi
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        # A cgroup with processes of its own cannot delegate to children.
        mkdir /sys/fs/cgroup/tests
        echo $$ >/sys/fs/cgroup/tests/cgroup.procs
    fi
    mount -t tmpfs -o mode=755 tmpfs /run
    ip link set lo up
    # Not exec: as PID 1 this shell reaps orphans, and the command keeps its usual response to signals.
    IN_BOX=1 "$@"
    exit
fi

basic=(--mount --net --uts --ipc)
processes=(--pid --fork --kill-child --mount-proc)
may_unshare() { unshare "$@" mount -t tmpfs tmpfs /run 2>/dev/null; }

make_cgroup() {
    local top
    top=$(findmnt --first-only -nt cgroup2 -o TARGET) &&
        mktemp -d "$top$(sed -n 's/^0:://p' /proc/self/cgroup)/mcd-box-XXXXXX" 2>/dev/null
}

if may_unshare --cgroup "${basic[@]}" "${processes[@]}" && cgroup=$(make_cgroup); then
    trap 'trap "" INT TERM
          for _ in {1..100}; do
              find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null && break
              sleep 0.1
          done' EXIT
    (
        echo $BASHPID >"$cgroup/cgroup.procs"
        BOX_CGROUP=1 exec unshare --cgroup "${basic[@]}" "${processes[@]}" "$0" --inside "$@"
    )
else
    for user in "" --map-root-user; do
        if may_unshare ${user:+"$user"} "${basic[@]}" "${processes[@]}"; then
            exec unshare ${user:+"$user"} "${basic[@]}" "${processes[@]}" "$0" --inside "$@"
        elif may_unshare ${user:+"$user"} "${basic[@]}"; then
            exec unshare ${user:+"$user"} "${basic[@]}" "$0" --inside "$@"
        fi
    done
    echo "box.sh: this machine allows no namespaces, so tests that mount or listen cannot run" >&2
    exec "$@"
fi
