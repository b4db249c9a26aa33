#!/bin/bash
# What `./dev test` does once the packages are there. Run from the top of the checkout.
set -euo pipefail
source tests/tools/machine.sh
source tests/tools/builds.sh

reports=$PWD/tests/tools/reports.py
failed_steps=()

# meson_test DIRECTORY ARG...
meson_test() {
    local directory=$1
    shift
    MCD_BUILD_DIR=$PWD/$directory with_rig_parts meson test -C "$directory" --no-rebuild --print-errorlogs \
        --wrapper "'$reports' record" "$@" || failed_steps+=("meson test -C $directory")
    as_root chown -R "$(id -u):$(id -g)" "$directory/meson-logs" build/reports
}

# timed NAME COMMAND...: runs it, and notes its time for the summary.
timed() {
    local TIMEFORMAT="$1: %0R s, with %0U s of user and %0S s of system CPU"
    { time "${@:2}" 2>&3; } 3>&2 2>>build/reports/times
}

# meanwhile NAME COMMAND...: starts it in the background, at the lowest priority.
declare -A background
meanwhile() {
    (
        renice -n 19 -p $BASHPID >/dev/null
        timed "$@"
    ) >"build/$1.log" 2>&1 &
    background[$1]=$!
}

# finish NAME STEP: waits for it, and prints what it said but for ninja's progress.
finish() {
    local status=0
    wait "${background[$1]}" || status=$?
    unset "background[$1]"
    sed '/^\[[0-9]*\/[0-9]*\] /d' "build/$1.log"
    [ $status = 0 ] || failed_steps+=("$2")
    return $status
}

# A script's background jobs ignore Ctrl-C.
end_with_children() {
    local process children
    for process in "$@"; do
        mapfile -t children < <(pgrep -P "$process")
        kill "$process" 2>/dev/null || true
        end_with_children "${children[@]}"
    done
}
trap 'end_with_children "${background[@]}"' EXIT

lints=false
if [ "$*" = --lint ]; then lints=true && shift; fi

rm -rf build/reports
mkdir -p build/reports

if [ "${1:-}" = --quick ]; then
    shift
    configure_for_editing
    # meson builds what these tests need, and no more.
    MCD_BUILD_DIR=$PWD/build-edit meson test -C build-edit --suite unit --no-suite root --print-errorlogs \
        --wrapper "'$reports' record" "$@" || failed_steps+=("meson test -C build-edit")
    exec "$reports" summary "${failed_steps[@]}"
fi

# The other steps leave a core idle now and then, and these get only that time.
if [ $# = 0 ]; then
    meanwhile sanitize build_sanitized
    # It would be an eighth of the run, and only finds an include that the build for editing lacks.
    if [ "${MCD_EXHAUSTIVE:-}" = 1 ]; then meanwhile each-file check_each_file; fi
    if $lints; then configure_build && meanwhile lint tests/tools/lint.sh; fi
fi

# The rigs' parts mostly wait for the network, so they are fetched while the compiler runs.
timed "the RPM and its test programs" build_shipped &
compiler=$!
find_rig_parts
wait $compiler
export MCD_BUILD_DIR=$PWD/$shipped

if [[ ${1:-} = tests/* || ${1:-} = -k ]]; then
    [[ $1 = tests/* ]] || set -- tests "$@"
    with_rig_parts tests/rigs/box.sh "$python" -B -m pytest "$@"
    exit
fi

if [ $# -gt 0 ]; then
    compile_everything $shipped
    meson_test $shipped "$@"
    exec "$reports" summary "${failed_steps[@]}"
fi

# Many more suites at once than cores would slow each other towards their timeouts.
timed "the suites" meson_test $shipped --suite pytest --suite simulation --num-processes $(($(nproc) + 2))
if finish sanitize "the sanitizer build"; then
    timed "the sanitized suites" meson_test build-sanitize --suite unit --suite cli --timeout-multiplier 3
    timed fuzzing tests/tools/fuzz.sh || failed_steps+=(fuzzing)
fi
if [ -v "background[each-file]" ]; then finish each-file "compiling each file by itself" || true; fi
if $lints; then finish lint "./dev lint" || true; fi
cat build/reports/times
echo "in all: $SECONDS s"
"$reports" summary "${failed_steps[@]}"
