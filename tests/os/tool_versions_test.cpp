#include "daemon/os/boot_image.hpp"

#include "tests/support/catch.hpp"

using namespace mcd::os;

TEST_CASE("versions compare by number, and one that is not understood is new") {
  CHECK(tells_of_version_before("podman version 4.2.0\n", {4, 4, 1}));
  CHECK(tells_of_version_before("skopeo version 1.9.4-dev commit: abc\n", {1, 22, 2}));
  for (const char* output : {"podman version 4.4.1\n", "podman version 4.10.0\n", "podman version 5.3.0-rc1\n", "",
                             "podman version 4\n", "podman version x.y.z\n", "Error: at 1.2.3\n"}) {
    CHECK_FALSE(tells_of_version_before(output, {4, 4, 1}));
  }
}

TEST_CASE("only an rpm-ostree that lists no container feature is too old") {
  const std::string old = "rpm-ostree:\n Version: '2020.7'\n Features:\n  - compose\n  - rust\n";
  CHECK(tells_of_no_container_feature(old));
  CHECK_FALSE(tells_of_no_container_feature(old + "  - container\n"));
  CHECK_FALSE(tells_of_no_container_feature(""));
}
