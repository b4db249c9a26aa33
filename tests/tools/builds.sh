# shellcheck shell=bash
# The build directories. Sourced from the top of the checkout.

configure() {
    local directory=$1 output
    shift
    # Always, since meson does not notice a new folder of tests.
    if [ -f "$directory/build.ninja" ]; then set -- --reconfigure "$@"; fi
    output=$(meson setup "$directory" "-Dwerror=${MCD_WERROR:-false}" "$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# Test programs and drivers too, which the default target leaves out.
compile_everything() {
    ninja -C "$1" -t targets rule cpp_LINKER | xargs ninja -C "$1" all
}

# configure_build [WITH_TESTS]
configure_build() {
    configure build -Dunity=on -Doptimization=2 "-Dtests=${1:-true}"
}

# The RPM, and in its build directory the programs that test it.
# shellcheck disable=SC2034
shipped=build-rpm/meson
build_shipped() {
    local werror=--without
    if [ "${MCD_WERROR:-}" = true ] || command -v g++-11 >/dev/null; then werror=--with; fi
    packaging/rpm/build.sh --nodebuginfo --with tests $werror werror >build/rpm.log 2>&1 || {
        sed '/^\[[0-9]*\/[0-9]*\] /d' build/rpm.log
        return 1
    }
    ninja -C $shipped pytest-programs tests/simulation/simulation-test tests/bench/bench-tool tests/bench/bench-empty
}

# The one build that compiles each file apart, which is quickest after an edit and shows a missing include.
configure_for_editing() {
    configure build-edit -Dunity=off -Doptimization=0
}

check_each_file() {
    configure_for_editing && tests/tools/each_file.py build-edit
}

build_agent() {
    # The agent needs no Catch2. Turning the tests off where it is installed would delete their objects.
    if pkg-config --exists catch2; then configure_build; else configure_build false; fi
    ninja -C build mcd-agent daemon/os/mcd-agent-ostree
}

build_sanitized() {
    # LLVM 14 would compile the checks for a use after return, and not turn them on.
    local flags=(-std=c++20 -fPIC -pthread -gline-tables-only "-fsanitize=address,undefined,fuzzer-no-link"
        -fno-sanitize-recover=all -fsanitize-address-use-after-return=never
        "-fsanitize-ignorelist=$PWD/tests/tools/unchecked.txt")
    # A precompiled header serves only units with its own flags, so some of meson's are given twice.
    local headers=$PWD/build-sanitize/precompiled.pch
    mkdir -p build-sanitize
    clang++ "${flags[@]}" -D_FILE_OFFSET_BITS=64 -fpch-instantiate-templates \
        tests/tools/precompiled.hpp -o "$headers" || return
    flags+=(-Xclang -include-pch -Xclang "$headers")
    # Each of UBSan's checks has pointers, which a position-independent program would relocate at every start.
    CXX=clang++ CXX_LD=lld configure build-sanitize -Dunity=on -Doptimization=0 -Dfuzz=true -Db_pie=false \
        -Db_sanitize=address,undefined -Db_lundef=false "-Dcpp_args=${flags[*]@Q}" &&
        compile_everything build-sanitize
}

build_with_gcc11() {
    local compiler
    compiler=$(command -v g++-11 || command -v g++)
    if [ "$("$compiler" -dumpversion)" != 11 ]; then
        echo "This machine has no g++ 11" >&2
        return 1
    fi
    CXX=$compiler configure build-gcc11 -Dunity=on -Dtests=false && ninja -C build-gcc11
}
