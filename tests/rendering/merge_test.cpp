#include "rendering/merge.hpp"

#include <fmt/core.h>

#include <random>

#include "rendering/delta.hpp"
#include "rendering/encoding.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/metadata.hpp"
#include "rendering/reconcile.hpp"
#include "tests/rendering/examples.hpp"

using namespace mcd::rendering;
using namespace mcd::rendering::examples;
using Catch::Contains;

namespace {

MachineConfig as_new(const std::string& input) { return parse_machine_config(input, "in.yaml", {.is_new = true}); }

// As --with does it. Throws ConfigError for what no node can read.
MachineConfig merged(const std::vector<std::string>& texts, Dialect dialect = Dialect::machine) {
  mcd::fragments::Inputs inputs{.dialect = dialect};
  std::vector<mcd::fragments::InputFile> named;
  named.reserve(texts.size());
  for (const std::string& each : texts) named.push_back({"in.yaml", each, true});
  read_inputs(named, inputs);
  for (const Diagnostic& each : inputs.problems.all()) {
    if (each.is_fatal()) throw ConfigError(each.text());
  }
  const Value spec = merge(select_all(inputs), inputs.problems);
  const bool is_marked = dialect == Dialect::machine && asks_more_than_a_cluster_can(spec["config"]);
  const auto annotations = is_marked ? fmt::format(R"("{}": "ignition")", dialect_annotation) : "";
  return parse_machine_config(
      fmt::format(R"({{"metadata": {{"annotations": {{{}}}}}, "spec": {}}})", annotations, json_text_of(spec)),
      "merged");
}

std::string bare(const std::string& sections, const std::string& references = "", const char* version = "3.4.0") {
  return fmt::format("{{ignition: {{version: {}, config: {{{}}}}}, {}}}", version, references, sections);
}

std::string embedded(const std::string& child, const std::string& more = "") {
  return "{source: 'data:;base64," + encode_base64(child) + "', " + more + "}";
}

std::string file_entry(const char* path, const char* content, const char* more = "") {
  return fmt::format("{{path: {}, contents: {{source: 'data:,{}'}}, {}}}", path, content, more);
}

// From few names, so that they repeat, and with every spelling on which two readers could differ.
std::string random_config(std::mt19937& dice, int depth = 0) {
  const auto one_of = [&](const std::vector<std::string>& choices) { return choices[dice() % choices.size()]; };
  const auto maybe = [&](const std::vector<std::string>& choices) {
    return dice() % 3 == 0 ? one_of(choices) + ", " : "";
  };
  const auto several = [&](const auto& make) {
    std::string items;
    for (auto count = dice() % 3; count > 0; --count) items += "{" + make() + "}, ";
    return items;
  };
  const std::string version = one_of({"2.0.0", "2.1.0", "2.2.0", "3.0.0", "3.2.0", "3.4.0", "3.6.0"});
  const bool is_old = version[0] == '2';
  const auto node = [&](const std::string& name) {
    std::string fields = is_old ? "filesystem: root, path: " + one_of({"/", "//", "/z/../"}) : "path: /";
    fields += name + one_of({"1", "2", "3", "4"}) + ", ";
    fields += maybe({"user: {id: 5}", "user: {name: core}", "group: {id: 0}"});
    return fields + maybe({"overwrite: true", "overwrite: false"});
  };
  const auto mode = [&] { return maybe({"mode: 0600", "Mode: 384", "mode: 0755"}); };
  std::string sections =
      "storage: {files: [" + several([&] {
        std::string fields = node("f");
        fields += mode();
        return fields + maybe({"contents: {source: 'data:,a'}", "Contents: {source: ''}", "contents: {}"});
      });
  sections += "], directories: [" + several([&] { return node("d").append(mode()); });
  sections += "], links: [" + several([&] { return node("l") + "target: /f1"; }) + "]}, ";
  sections += units(several([&] {
    std::string fields = "name: " + one_of({"a", "b", "c"}) + ".service, ";
    fields += maybe({"contents: '#'", "contents: ''"});
    fields += maybe({"enable: true", "enabled: false", "mask: false", "mask: true"});
    return fields + "dropins: [" + several([&] {
             return "contents: '#', name: " + one_of({"a", "b", "c"}) + ".conf";
           }) +
           "]";
  }));
  sections += ", " + users(one_of({"", "{name: core, sshAuthorizedKeys: [b, a]}", "{name: core, passwordHash: x}"}));
  sections += ", " + maybe({"kernelArguments: {shouldExist: [a]}"});
  const bool embeds = depth < 2 && dice() % 4 == 0;
  const std::string child = embeds ? embedded(random_config(dice, depth + 1)) : "";
  return bare(sections, (is_old ? "append: [" : "merge: [") + child + "]", version.c_str());
}

}  // namespace

TEST_CASE("a config means the same alone, merged over nothing, and stored") {
  std::mt19937 dice(GENERATE(1U, 2U));
  int accepted = 0;
  for (int round = 0; round < 150; ++round) {
    const std::string input = random_config(dice);
    CAPTURE(input);
    MachineConfig alone;
    try {
      alone = as_new(input);
    } catch (const ConfigError&) {
      CHECK_THROWS_AS(merged({input}), ConfigError);
      continue;
    }
    ++accepted;
    CHECK(delta_between(alone, merged({input})).is_empty());
    CHECK(delta_between(alone, parse_stored_config(alone.json, "currentconfig")).is_empty());
  }
  CHECK((accepted > 50 && accepted < 150));
}

TEST_CASE("a later config overrides an earlier one field by field, and keys add up") {
  const MachineConfig both =
      merged({bare(files(file_entry("/a", "1", "user: {id: 7}") + "," + file_entry("/b", "1")) + "," +
                   users("{name: core, sshAuthorizedKeys: [a, b]}")),
              bare("storage: {files: [{path: /a, mode: 0600}], links: [{path: /b, target: a}]}," +
                   users("{name: core, sshAuthorizedKeys: [c, a]}"))});
  CHECK(both.files == std::vector<File>{{"/a", "1", 0600, {7}}});
  CHECK(both.links == std::vector<Link>{{"/b", "a"}});
  CHECK(both.core == CoreUser{{"a", "b", "c"}});
}

TEST_CASE("spec 2 keeps a file that it must not overwrite, but for the render controller") {
  const std::string input = bare(files("{filesystem: root, path: /a/../b, overwrite: false}"), "", "2.2.0");
  CHECK(
      as_new(input).files ==
      std::vector<File>{{.path = "/b", .keeps_content = true, .any_mode = true, .any_user = true, .any_group = true}});
  CHECK(merged({input}, Dialect::cluster).files == std::vector<File>{{"/b"}});
}

TEST_CASE("a spec 2 partition keeps its size, alone and merged") {
  const std::string input =
      bare("storage: {disks: [{device: /a, partitions: [{number: 1, size: 4096}]}]}", "", "2.2.0");
  CHECK_THAT(as_new(input).provisioning.at("storage.disks"), Contains(R"("sizeMiB":2)"));
  CHECK(merged({input}).provisioning == as_new(input).provisioning);
}

TEST_CASE("what earlier releases stored keeps its meaning") {
  const std::string input =
      bare(files(file_entry("/a", "1", "Mode: 384")), "merge: [" + embedded(bare(files(file_entry("/b", "2")))) + "]");
  const MachineConfig stored = parse_stored_config(input, "currentconfig");
  CHECK(stored.files == std::vector<File>{{"/a", "1", 0644}});
  const MachineConfig anew = as_new(input);
  CHECK(anew.files == std::vector<File>{{"/a", "1", 0600}, {"/b", "2"}});
  CHECK_NOTHROW(refuse_new_mistakes(anew.mistakes, stored.mistakes));
  CHECK_THROWS_WITH(refuse_new_mistakes(anew.mistakes, {}), Contains("should be \"mode\""));
  CHECK(config("storage: {directories: [{filesystem: root, path: /d}]}", "2.1.0").directories ==
        std::vector<Directory>{{"/d"}});
}

TEST_CASE("embedded configs override their parent in order, and a replacement takes its place") {
  const std::string own = files(file_entry("/a", "parent", "mode: 0600") + "," + file_entry("/p", "parent"));
  const std::string inner = bare(files(file_entry("/a", "inner")));
  const std::string first =
      bare(files(file_entry("/a", "1") + "," + file_entry("/b", "1")), "merge: [" + embedded(inner) + "]");
  const std::string second = bare(files(file_entry("/b", "2", "filesystem: root")), "", "2.2.0");
  const MachineConfig all = as_new(bare(own, "merge: [" + embedded(first) + "," + embedded(second) + "]"));
  CHECK(all.files == std::vector<File>{{"/a", "inner", 0600}, {"/b", "2"}, {"/p", "parent"}});
  CHECK(all.warnings.empty());
  CHECK(as_new(bare(own, "merge: [" + embedded(second) + "], replace: " + embedded(inner))).files ==
        std::vector<File>{{"/a", "inner"}});

  CHECK_THROWS_WITH(as_new(bare("", "merge: [{source: 'https://a.test'}," + embedded(inner) + "]")),
                    Contains("were not fetched"));
  CHECK(as_new("{metadata: {name: rendered-a}, spec: {config: " + first + "}}").files.at(0).content == "1");
}

TEST_CASE("an embedded config that cannot be read refuses its parent") {
  const auto parent = [](const std::string& reference) { return bare("", "merge: [" + reference + "]"); };
  CHECK_THROWS_WITH(as_new(parent(embedded("a: SECRET: b"))), Contains("merge[0].source") && !Contains("SECRET"));
  CHECK_THROWS_WITH(as_new(parent(embedded("a: b"))),
                    Contains("ignition.version: is required") && Contains("in an embedded config"));
  CHECK_THROWS_WITH(as_new(parent(embedded(bare(files("{path: /a}, {path: /a}"))))), Contains("duplicate path"));
  CHECK_THROWS_WITH(as_new(parent(embedded(bare(""), "verification: {hash: sha256-" + sha256_hex("") + "}"))),
                    Contains("hash does not match"));
  std::string nested = bare(files("{path: /a}"));
  for (int level = 0; level < 10; ++level) nested = parent(embedded(nested));
  CHECK(as_new(nested).files.size() == 1);
  CHECK_THROWS_WITH(as_new(parent(embedded(nested))), Contains("more than 10 deep"));
}
