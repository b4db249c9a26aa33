# shellcheck shell=bash
# The build directories. Sourced from the top of the checkout.

configure() {
    local directory=$1 output
    shift
    # Always, since meson does not notice a new folder of tests or a newly installed Catch2.
    if [ -f "$directory/build.ninja" ]; then set -- --reconfigure "$@"; fi
    output=$(meson setup "$directory" "$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# Test programs and drivers too, which the default target leaves out.
compile_everything() {
    ninja -C "$1" -t targets rule cpp_LINKER | xargs ninja -C "$1" all
}

configure_build() {
    configure build -Doptimization=2
}

build_agent() {
    configure_build
    ninja -C build mcd-agent daemon/os/mcd-agent-ostree
}

build_sanitized() {
    CXX=clang++ configure build-sanitize -Doptimization=0 -Dfuzz=true -Db_sanitize=address,undefined -Db_lundef=false \
        -Dcpp_args='-gline-tables-only -fno-sanitize-recover=all' &&
        compile_everything build-sanitize
}

build_with_gcc11() {
    local compiler
    compiler=$(command -v g++-11 || command -v g++)
    if [ "$("$compiler" -dumpversion)" != 11 ]; then
        echo "This machine has no g++ 11" >&2
        return 1
    fi
    CXX=$compiler configure build-gcc11 -Dtests=false && ninja -C build-gcc11
}
