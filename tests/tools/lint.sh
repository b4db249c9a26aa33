#!/bin/bash
# Runs every linter on all code, also after one has failed. Run from the top of the checkout, with build/ configured.
set -uo pipefail

mapfile -t files < <(find dev .ci daemon fsops packaging rendering systemd tests \
    \( -name corpus -o -name '.*_cache' -o -name __pycache__ \) -prune -o -type f -print | sort)

named() { printf '%s\n' "${files[@]}" | grep -E "\.($1)\$"; }
# By suffix, or by the first line.
scripts() {
    {
        named "$1"
        awk -v interpreter="$2" '$0 ~ "^#!.*[/ ]" interpreter { print FILENAME } { nextfile }' "${files[@]}"
    } | sort -u
}

check_format() { named 'cpp|hpp' | xargs clang-format --dry-run --Werror; }

check_includes() { named 'cpp|hpp' | grep -vE '^(packaging|tests)/' | xargs tests/tools/includes.py; }

check_shell() { scripts 'sh|bash' '(ba)?sh' | xargs shellcheck --external-sources; }

# A folder at a time, as pytest imports them: each may have a conftest.py and helpers of its own.
check_python() {
    local folder status=0
    for folder in $(scripts py python | xargs dirname | sort -u); do
        scripts py python | grep -E "^$folder/[^/]+\$" |
            MYPYPATH=tests:${folder%/real} xargs mypy --cache-dir=build/mypy --check-untyped-defs --scripts-are-modules \
                --no-error-summary || status=1
    done
    return "$status"
}

# The fuzz targets are named, because only another build has them.
check_cpp() { named cpp | grep ^tests/fuzz/ | xargs tests/tools/tidy.py build; }

# Each release of LLVM lays code out differently and has more checks, so only one of them can decide.
is_advice() {
    local -A programs=([check_format]=clang-format [check_cpp]=clang-tidy)
    local version
    [ -n "${programs[$1]:-}" ] && [ "${CI:-}" != true ] && version=$("${programs[$1]}" --version) &&
        [[ $version != *"version 14."* ]]
}

status=0
for check in check_format check_includes check_shell check_python check_cpp; do
    start=$SECONDS
    if $check; then
        result=passed
    elif is_advice $check; then
        result="gave advice only, since LLVM 14 decides,"
    else
        result=FAILED status=1
    fi
    echo "${check/_/ } $result in $((SECONDS - start)) s"
done
[ "$status" = 0 ]
