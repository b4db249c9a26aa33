#!/bin/bash
# fuzz.sh [SECONDS]: runs each fuzz target of build-sanitize/ for that long, and keeps what it learns there. Without
# SECONDS, each makes the same short run from its seeds, and is recorded as a test. Run from the top of the checkout.
set -euo pipefail

status=0
for source in tests/fuzz/corpus/*/; do
    name=$(basename "$source")
    command=("build-sanitize/tests/fuzz/fuzz-$name" -timeout=30 "-artifact_prefix=build-sanitize/fuzz-$name-")
    if [ $# = 0 ]; then
        corpus=build-sanitize/corpus-short/$name
        rm -rf "$corpus"
        command=(tests/tools/reports.py record "${command[@]}" -seed=1 -runs=1000 -print_funcs=0)
    else
        corpus=build-sanitize/corpus/$name
        command+=("-max_total_time=$1")
    fi
    mkdir -p "$corpus"
    log=build-sanitize/fuzz-$name.log
    if MCD_BUILD_DIR=build-sanitize "${command[@]}" "$corpus" "$source" >"$log" 2>&1; then
        echo "fuzz-$name: $(tail -n 1 "$log")"
    else
        echo "fuzz-$name failed:"
        tail -n 60 "$log"
        status=1
    fi
done
exit $status
