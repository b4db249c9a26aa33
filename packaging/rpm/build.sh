#!/bin/bash
# build.sh [RPMBUILD_OPTION...]: puts the source and binary RPMs of the working tree in dist/, and lints them.
# It compiles in build-rpm/, with g++ 11, which is EL9's, where that is installed. That build stays for the next time.
set -euo pipefail
cd "$(dirname "$0")/../.."

spec=packaging/rpm/mcd-agent.spec
top=$PWD/build-rpm/rpm
version=$(packaging/version.sh)
grep -qx "Version: *$version" $spec || { echo "$spec: Version is not meson.build's, $version" >&2 && exit 1; }

rm -rf "$top" dist/*.rpm
mkdir -p "$top/SOURCES" dist
git ls-files -z --cached --others --exclude-standard |
    tar --create --gzip --file "$top/SOURCES/mcd-agent-$version.tar.gz" --owner=0 --group=0 --mode=go-w \
        --transform "s|^|mcd-agent-$version/|S" --ignore-failed-read --null --files-from -

options=(--define "_topdir $top" --define "_tmppath $top/tmp" --define "_vpath_builddir build-rpm/meson")
if [ "$(rpm --eval '%{defined meson}')" = 0 ]; then
    # Such a machine has no RPM database either.
    options+=(--load packaging/rpm/debian.macros --nodeps --define "_dbpath $top/db")
fi
if [ -z "${CXX:-}" ] && command -v g++-11 >/dev/null; then export CXX=g++-11; fi
rpmbuild -ba --build-in-place "${options[@]}" "$@" $spec

cp "$top"/SRPMS/*.rpm "$top"/RPMS/*/*.rpm dist
rpmlint --strict --config packaging/rpm/rpmlint.toml dist/*.rpm
ls dist/*.rpm
