#include "rendering/remote.hpp"

#include <fmt/core.h>

#include <map>

#include "rendering/encoding.hpp"
#include "tests/rendering/examples.hpp"

using namespace mcd::rendering;
using Catch::Contains;

namespace {

struct Shelf : Fetcher {
  std::string fetch(const Fetch& wanted) override {
    asked.push_back(wanted);
    if (!bodies.contains(wanted.url)) throw ConfigError("HTTP 404");
    return bodies.at(wanted.url);
  }

  MachineConfig read(const std::string& input) {
    return parse_machine_config(input, "in.yaml", {.is_new = true, .fetcher = this});
  }

  std::map<std::string, std::string> bodies;
  std::vector<Fetch> asked;
};

std::string ignition_with(const std::string& header, const std::string& contents = "") {
  return fmt::format("{{ignition: {{version: 3.4.0, {}}}, storage: {{files: [{}]}}}}", header,
                     contents.empty() ? "" : "{path: /a, contents: {" + contents + "}}");
}

std::string pinned_to(std::string_view bytes) { return "verification: {hash: sha256-" + sha256_hex(bytes) + "}"; }
std::string pem_of(const char* name) { return std::string("-----BEGIN CERTIFICATE-----") + name; }
std::string trusting(const std::string& source) {
  return "security: {tls: {certificateAuthorities: [{source: '" + source + "'}]}}, ";
}

}  // namespace

TEST_CASE("a remote source's hash covers the decompressed bytes") {
  Shelf shelf;
  const std::string packed = shelf.bodies["http://h/a"] = gzipped("text");
  const std::string source = "source: 'http://h/a', compression: gzip, ";
  CHECK(shelf.read(ignition_with("", source + pinned_to("text"))).files.at(0).content == "text");
  CHECK_THROWS_WITH(shelf.read(ignition_with("", source + pinned_to(packed))), Contains("does not match"));
}

TEST_CASE("what cannot be fetched safely is refused before anything is asked for") {
  const auto [contents, cause] = GENERATE(table<const char*, const char*>({
      {"source: 'http://u:SECRET@h/a'", "add verification.hash"},
      {"source: 's3://SECRET/a'", "the scheme s3"},
      {"source: 'arn:aws:s3:::SECRET'", "the scheme arn"},
      {"source: 'file:///SECRET'", "it has \"file\""},
      {"source: 'SECRET:SECRET@h/a'", "must be a URL"},
      {"source: 'https://h/a', httpHeaders: [{name: 'A: SECRET', value: b}]", "one word"},
      {"source: 'https://h/a', httpHeaders: [{name: A, value: \"SECRET\\r\\nB: c\"}]", "no line break"},
  }));
  Shelf shelf;
  CHECK_THROWS_WITH(shelf.read(ignition_with("", contents)),
                    Contains(cause) && !Contains("SECRET") && !Contains("secret"));
  CHECK(shelf.asked.empty());
}

TEST_CASE("each fetch has the settings that Ignition would have by then") {
  Shelf shelf;
  shelf.bodies = {{"https://h/child", ignition_with(trusting("https://h/ca") + "proxy: {httpsProxy: 'http://inner'}",
                                                    "source: 'https://h/a'")},
                  {"https://h/ca", pem_of("inner")},
                  {"https://h/a", "a"}};
  const std::string own = trusting("data:;base64," + encode_base64(pem_of("outer"))) +
                          "proxy: {httpsProxy: 'http://outer'}, timeouts: {httpTotal: 7}, ";
  const FetchSettings first{.authorities = {pem_of("outer")}, .https_proxy = "http://outer", .total_seconds = 7};
  FetchSettings last{.authorities = {pem_of("inner")}, .https_proxy = "http://inner"};
  std::string reference = "replace: {source: 'https://h/child'}";
  if (GENERATE(false, true)) {
    reference = "merge: [{source: 'https://h/child'}]";
    last = {.authorities = {pem_of("outer"), pem_of("inner")}, .https_proxy = "http://inner", .total_seconds = 7};
  }
  // The parent's file is overridden, and so is never asked for.
  CHECK(
      shelf.read(ignition_with(own + "config: {" + reference + "}", "source: 'https://h/gone'")).files.at(0).content ==
      "a");
  REQUIRE(shelf.asked.size() == 3);
  CHECK(shelf.asked[0].settings == first);
  CHECK(shelf.asked[1].settings.authorities == first.authorities);
  CHECK(shelf.asked[1].settings.https_proxy == "http://inner");
  CHECK(shelf.asked[2].settings == last);
}

TEST_CASE("a remote CA is not fetched for a config that needs nothing else") {
  Shelf shelf;
  shelf.read(ignition_with(trusting("https://h/ca"), "source: 'data:,a'"));
  CHECK(shelf.asked.empty());
}

TEST_CASE("the record holds what was fetched, and neither URLs nor headers") {
  Shelf shelf;
  const std::string headers = ", httpHeaders: [{name: A, value: SECRET}]";
  shelf.bodies = {{"https://h/c?SECRET", ignition_with("Typo: 1", "source: 'https://h/a?SECRET'" + headers)},
                  {"https://h/a?SECRET", std::string(GENERATE(0U, 1U, 2U << 20U), 'a')}};
  const std::string input = ignition_with("config: {merge: [{source: 'https://h/c?SECRET'" + headers + "}]}");
  const MachineConfig config = shelf.read(input);
  CHECK_THAT(config.json, !Contains("SECRET") && !Contains("merge") && !Contains("read-as"));
  CHECK(config.json.size() < 10'000);
  const MachineConfig stored = parse_stored_config(config.json, "currentconfig");
  CHECK(stored.files.at(0).content == shelf.bodies.at("https://h/a?SECRET"));
  CHECK(stored.mistakes.at(0).repeats(config.mistakes.at(0)));

  CHECK(shelf.read(input).name == config.name);
  shelf.bodies["https://h/a?SECRET"] += "b";
  CHECK(shelf.read(input).name != config.name);
}

TEST_CASE("a config that merges itself ends at the limit, and a rendered one fetches nothing") {
  Shelf shelf;
  const std::string loop = shelf.bodies["https://h/c"] = ignition_with("config: {merge: [{source: 'https://h/c'}]}");
  CHECK_THROWS_WITH(shelf.read(loop), Contains("more than 10 deep"));

  shelf.asked.clear();
  const auto rendered = [](const std::string& config) {
    return "{metadata: {name: rendered-a}, spec: {config: " + config + "}}";
  };
  CHECK(shelf.read(rendered(loop)).mistakes.size() == 1);
  CHECK_THROWS_WITH(shelf.read(rendered(ignition_with("", "source: 'https://h/c'"))), Contains("not supported"));
  CHECK(shelf.asked.empty());
}
