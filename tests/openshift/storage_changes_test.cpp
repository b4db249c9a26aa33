#include "daemon/sources/openshift/storage_changes.hpp"

#include "tests/support/catch.hpp"

namespace mcd::openshift {
namespace {

std::vector<StorageChange> changes_in(const std::string& section, const std::string& before, const std::string& after) {
  const auto provisioning = [&](const std::string& text) {
    std::map<std::string, std::string> fields{{"passwd.groups", "[" + text + "]"}};
    if (!text.empty()) fields["storage." + section] = text;
    return fields;
  };
  return storage_changes(provisioning(before), provisioning(after));
}

std::string shown(const std::vector<StorageChange>& changes) {
  std::string text;
  for (const auto& change : changes) text += change.field_path + "\n" + change.diff;
  return text;
}

TEST_CASE("a change to storage is named by its own field") {
  const std::string a = R"({"device":"/dev/a"})";
  const std::string b = R"({"device":"/dev/b"})";
  CHECK(changes_in("disks", "[" + a + "]", "[" + a + "]").empty());
  CHECK(shown(changes_in("disks", "[" + a + "]", R"([{"device":"/dev/b","wipeTable":true}])")) ==
        "spec.config.storage.disks[0].device\n- \"/dev/a\"\n+ \"/dev/b\"\n"
        "spec.config.storage.disks[0].wipeTable\n+ true\n");
  CHECK(shown(changes_in("raid", "", "[" + a + "]")) == "spec.config.storage.raid\n+ [" + a + "]\n");
  CHECK(shown(changes_in("disks", "[" + a + "," + b + "]", "[" + b + "]")) ==
        "spec.config.storage.disks[0]\n- " + a + "\n");
  CHECK(shown(changes_in("disks", "[" + a + "]", "[" + a + "," + b + "]")) ==
        "spec.config.storage.disks[1]\n+ " + b + "\n");
}

TEST_CASE("a report beyond the CRD's limits names the fields above") {
  const auto disk = [](int partitions, const std::string& label) {
    std::string text = R"([{"partitions":[)";
    for (int index = 0; index < partitions; ++index)
      text += (index > 0 ? R"(,{"label":")" : R"({"label":")") + label + "\"}";
    return text + "]}]";
  };
  CHECK(changes_in("disks", disk(32, "a"), disk(32, "b")).size() == 32);
  const auto coarse = changes_in("disks", disk(33, std::string(200, 'a')), disk(33, std::string(200, 'b')));
  REQUIRE(coarse.size() == 1);
  CHECK(coarse[0].field_path == "spec.config.storage.disks[0].partitions");
  CHECK(coarse[0].diff.size() == 4096);
  CHECK(coarse[0].diff.find("...\n+ [{") != std::string::npos);

  const std::string key = "[{\"" + std::string(50, 'k');
  CHECK(changes_in("disks", key + "\":1}]", key + "\":2}]").at(0).field_path == "spec.config.storage.disks[0]");
}

TEST_CASE("a key that changes is reported and not shown") {
  const auto volume = [](const std::string& secret) {
    return R"([{"keyFile":{"source":"data:,)" + secret + R"("},"clevis":{"custom":{"config":")" + secret +
           R"("},"tang":[{"url":"http://me:)" + secret + R"(@tang"}]},"options":["password=)" + secret + R"("]}])";
  };
  const std::string before = GENERATE_COPY(std::string(), volume("hunter2-one"), std::string(R"([{"name":"n"}])"));
  const std::string text = shown(changes_in("luks", before, volume("hunter2-two")));
  CHECK(text.find("hunter2") == std::string::npos);
  CHECK(text.find("keyFile") != std::string::npos);
}

}  // namespace
}  // namespace mcd::openshift
