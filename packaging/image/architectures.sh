# shellcheck shell=bash disable=SC2034
# OpenShift's architectures, by the kernel's names for them, and what other tools call each. Sourced.

architectures=(x86_64 aarch64 ppc64le s390x)
declare -A oci_name=([x86_64]=amd64 [aarch64]=arm64 [ppc64le]=ppc64le [s390x]=s390x)
declare -A debian_name=([x86_64]=amd64 [aarch64]=arm64 [ppc64le]=ppc64el [s390x]=s390x)
declare -A triplet=(
    [x86_64]=x86_64-linux-gnu [aarch64]=aarch64-linux-gnu [ppc64le]=powerpc64le-linux-gnu [s390x]=s390x-linux-gnu
)
