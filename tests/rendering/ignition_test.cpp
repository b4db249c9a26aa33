#include <zlib.h>

#include "rendering/data_url.hpp"
#include "rendering/delta.hpp"
#include "rendering/encoding.hpp"
#include "rendering/words.hpp"
#include "tests/rendering/examples.hpp"

using namespace mcd::rendering;
using namespace mcd::rendering::examples;
using Catch::Contains;
using Strings = std::vector<std::string>;

namespace {

std::string gzip(std::string bytes) {
  z_stream stream{};
  REQUIRE(deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

std::string gzip_file(const std::string& path, const std::string& compressed, const std::string& more = "") {
  return "{path: " + path + ", contents: {compression: gzip, source: 'data:;base64," + encode_base64(compressed) +
         "', " + more + "}}";
}

MachineConfig with_mode(const std::string& mode, const std::string& version) {
  return config(files("{path: /a, mode: " + mode + "}"), version);
}

}  // namespace

TEST_CASE("every supported Ignition version is read, and no other") {
  for (const char* version : {"2.0.0", "2.1.0", "2.2.0", "3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", "3.6.0"}) {
    CHECK(config(units("{name: a.service}"), version).units.size() == 1);
  }
  for (const char* version : {"1.0.0", "2.3.0", "3.7.0", "3.5.1", "3.6.0-experimental", "'3.5'"}) {
    CHECK_THAT(error_of(text("", version)), Contains("spec.config.ignition.version: unsupported version"));
  }
}

TEST_CASE("every field of a MachineConfig is read") {
  const MachineConfig parsed = parse_machine_config(R"(
metadata:
  name: rendered-a
  annotations: {machineconfiguration.openshift.io/generated-by-controller-version: abc}
spec:
  osImageURL: os
  baseOSExtensionsContainerImage: more
  kernelArguments: ['a="b c"  d', null, d]
  kernelType: realtime
  extensions: [usbguard, ipsec, usbguard]
  fips: true
  config:
    ignition: {version: 3.5.0}
    passwd: {users: [{name: core, passwordHash: $6$x, sshAuthorizedKeys: [two, one]}]}
    storage:
      files: [{path: /d/f, mode: 0600, user: {id: 7}, contents: {source: 'data:,x'}}, {path: /d-x}]
      directories: [{path: /d}, {path: /e, mode: 0700}]
      links: [{path: /s, target: ../d/f}, {path: /h, target: d//f, hard: true}]
    systemd:
      units:
        - {name: b.timer, mask: false, enabled: false}
        - {name: a.service, contents: x, dropins: [{name: 2.conf}, {name: 1.conf, contents: z}]}
)",
                                                    "in");
  CHECK(parsed.name == "rendered-a");
  CHECK(parsed.controller_version == "abc");
  CHECK(parsed.os == OsSpec{"os", "more", {"a=\"b c\"", "d", "d"}, "realtime", {"ipsec", "usbguard"}, true});
  CHECK(parsed.core == CoreUser{{"two", "one"}, "$6$x"});
  CHECK(parsed.files == std::vector<File>{{"/d-x", "", 0644}, {"/d/f", "x", 0600, {7}}});
  CHECK(parsed.directories == std::vector<Directory>{{"/d"}, {"/e", 0700}});
  CHECK(parsed.links == std::vector<Link>{{"/h", "/d/f", true}, {"/s", "../d/f"}});
  CHECK(parsed.units == std::vector<Unit>{{"a.service", "x", {}, {}, {{"1.conf", "z"}, {"2.conf", ""}}},
                                          {"b.timer", "", false, false}});
  CHECK(parsed.warnings.empty());
  CHECK(parsed.provisioning.empty());
}

TEST_CASE("a bare Ignition config is wrapped and named after its digest") {
  const MachineConfig bare = parse_machine_config("ignition: {version: 3.5.0}\n" + files("{path: /a}"), "in");
  CHECK_THAT(bare.name, Catch::StartsWith("ignition-"));
  CHECK(bare.warnings.empty());
  CHECK(parse_machine_config("ignition: {version: 3.5.0}", "in").name != bare.name);
  const MachineConfig stored = parse_machine_config(bare.json, "currentconfig");
  CHECK_THAT(stored.json, Contains(R"("kind":"MachineConfig")"));
  CHECK(stored.name == bare.name);
  CHECK(stored.files == bare.files);
  CHECK_THAT(error_of("ignition: {version: 3.5.0}\n" + files("{}")), Contains(": storage.files[0].path: is required"));
}

TEST_CASE("the empty objects and nulls that Go and the API server emit mean nothing") {
  const MachineConfig parsed = parse_machine_config(R"({
    "metadata": {"name": "a", "creationTimestamp": null, "generation": 1, "resourceVersion": "7", "uid": "u",
                 "ownerReferences": [{"kind": "MachineConfigPool", "controller": true}]},
    "spec": {"extensions": null, "kernelArguments": null, "kernelType": "", "osImageURL": "", "config": {
      "ignition": {"config": {"replace": {"verification": {}}}, "proxy": {}, "security": {"tls": {}}, "timeouts": {},
                   "version": "3.5.0"},
      "kernelArguments": {}, "passwd": {}, "systemd": {"units": null},
      "storage": {"disks": [], "files": [{"group": {}, "path": "/a", "user": {}, "append": [], "mode": null,
                                          "contents": {"compression": "", "source": null, "verification": {}}}]}}}})",
                                                    "in");
  CHECK(parsed.files == std::vector<File>{{"/a"}});
  CHECK(parsed.warnings.empty());
  CHECK(parsed.refusals.empty());
  CHECK(parsed.provisioning.empty());
}

TEST_CASE("spec 2 merges repeated paths, units, users and keys") {
  const MachineConfig parsed = config(
      files("{filesystem: root, path: /a/b, mode: 0600}, {filesystem: other, path: /a//./b/, mode: 0700}") + ", " +
          units("{name: a.service, contents: old, dropins: [{name: 1.conf, contents: old}, "
                "{name: 2.conf, contents: old}]}, "
                "{name: a.service, enable: true, mask: false, dropins: [{name: 2.conf, contents: new}]}, "
                "{name: b.service, enable: true, enabled: false}, {name: c.service, enable: false}") +
          ", " +
          users("{name: core, passwordHash: old, sshAuthorizedKeys: [a, b]}, "
                "{name: core, sshAuthorizedKeys: [c]}, {name: core, sshAuthorizedKeys: [d, b, d]}"),
      "2.2.0");
  CHECK(parsed.files == std::vector<File>{{"/a/b", "", 0700}});
  CHECK(parsed.units == std::vector<Unit>{{"a.service", "", true, {}, {{"1.conf", "old"}, {"2.conf", "new"}}},
                                          {"b.service", "", false},
                                          {"c.service"}});
  CHECK(parsed.core == CoreUser{{"d", "b", "c", "a"}});
}

TEST_CASE("spec 2 has rules of its own") {
  const MachineConfig old = config(files("{filesystem: root, path: /a}"), "2.1.0");
  CHECK(old.files.at(0).mode == 0);
  CHECK_THAT(old.warnings.at(0), Contains("means 0000"));
  CHECK(config(files("{filesystem: root, path: /a}"), "2.2.0").files.at(0).mode == 0644);
  CHECK_THAT(error_of(text(files("{path: /a}"), "2.2.0")), Contains("filesystem (in \"/a\"): is required"));
  CHECK_THAT(error_of(text(users("{name: bob}"), "2.2.0")), Contains("no user but core"));
  CHECK_THAT(error_of(text("storage: {filesystems: [{name: var}]}", "2.2.0")), Contains("no filesystem but root"));
  CHECK_THAT(error_of(text("networkd: {units: [{name: a.network}]}", "2.2.0")), Contains("networkd"));
}

TEST_CASE("an empty or absent source is an empty file") {
  const std::string contents = GENERATE("", "contents: {}", "contents: {source: ''}", "contents: {source: 'data:,'}");
  CHECK(config(files("{path: /a, overwrite: true, " + contents + "}")).files == std::vector<File>{{"/a"}});
  CHECK(config(files("{path: /a, filesystem: root, " + contents + "}"), "2.2.0").files == std::vector<File>{{"/a"}});
}

TEST_CASE("gzip content is read and compared decompressed") {
  const MachineConfig compressed = config(files(gzip_file("/a", gzip("one ") + gzip("two"))));
  CHECK(compressed.files.at(0).content == "one two");
  CHECK(changes_between(compressed, config(files("{path: /a, contents: {source: 'data:,one%20two'}}"))).empty());
}

TEST_CASE("damaged or oversized gzip is refused") {
  const std::string good = gzip("hello");
  std::string bad_checksum = good;
  bad_checksum[good.size() - 5] ^= 1;
  for (const std::string& bad : Strings{"", "hello", good.substr(0, good.size() - 1), good + "junk", bad_checksum}) {
    CHECK_THAT(error_of(text(files(gzip_file("/a", bad)))), Contains("source (in \"/a\"): invalid gzip"));
  }
  CHECK(gunzip(good, 5) == "hello");
  CHECK_FALSE(gunzip(good, 4));
  const std::string over_half = repeated(gzip(std::string(1 << 20, '\0')), 129);
  CHECK_THAT(error_of(text(files(gzip_file("/a", over_half) + ", " + gzip_file("/b", over_half)))),
             Contains("limit of 256 MiB"));
}

TEST_CASE("a mode that forgot its leading zero is refused with both spellings") {
  const std::string version = GENERATE("3.5.0", "3.6.0");
  CHECK_THAT(with_mode("644", version).refusals.at(0).text(), Contains("invalid mode 01204 for /a") &&
                                                                  Contains("decimal 644 is octal 01204") &&
                                                                  Contains("write 0644 (YAML only) or 420"));
  for (const char* mode : {"755", "600", "1777", "2755"}) CHECK(with_mode(mode, version).refusals.size() == 1);
  CHECK_THAT(error_of(text(files("{path: /a, mode: 4755}"), version)), Contains("write 04755 (YAML only) or 2541"));

  const MachineConfig valid_too = with_mode("444", version);
  CHECK(valid_too.refusals.empty());
  CHECK_THAT(valid_too.warnings.at(0), Contains("decimal 444 is octal 0674"));
}

TEST_CASE("special mode bits are honoured from 3.6 and refused before") {
  const std::uint32_t mode = GENERATE(01777, 01755, 02755, 02775, 02750, 04755, 04111, 06755);
  const MachineConfig honoured = with_mode(std::to_string(mode), "3.6.0");
  CHECK(honoured.files.at(0).mode == mode);
  CHECK(honoured.refusals.empty());
  const MachineConfig refused = with_mode(std::to_string(mode), "3.5.0");
  CHECK(refused.files.at(0).mode == (mode & 0777));
  CHECK_THAT(refused.refusals.at(0).text(), Contains("cannot exceed 0777: special mode bits need Ignition 3.6.0"));
}

TEST_CASE("an owner's name is kept for the node to resolve") {
  const File file = config(files("{path: /a, user: {name: core}, group: {id: 4294967294}}")).files.at(0);
  CHECK(file.user == Owner{.name = "core"});
  CHECK(file.group == Owner{.id = 4294967294});
}

TEST_CASE("an empty password hash is no password hash") {
  CHECK_FALSE(config(users("{name: core, passwordHash: ''}")).core.password_hash);
}

TEST_CASE("verification hashes describe the decompressed contents") {
  const auto wrong_hashes = [](const std::string& hash) {
    return config(files(gzip_file("/a", gzip("abc"), "verification: {hash: " + hash + "}"))).wrong_hashes;
  };
  CHECK(wrong_hashes("sha256-BA7816BF8F01CFEA414140DE5DAE2223b00361a396177a9cb410ff61f20015ad").empty());
  CHECK(wrong_hashes("sha512-ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a"
                     "2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f")
            .empty());
  CHECK_THAT(wrong_hashes("sha256-" + sha256_hex("abd")).at(0).text(),
             Contains("(in \"/a\"): the verification hash does not"));
  CHECK_THROWS_WITH(wrong_hashes("md5-00"), Contains("expected sha512-"));
}

TEST_CASE("what is ignored is warned of") {
  CHECK(config(files("{path: /a, content: {}}")).warnings ==
        Strings{"in.yaml: spec.config.storage.files[0] (in \"/a\"): unknown key \"content\" is ignored; "
                "the nearest known key is \"contents\""});
  CHECK_THAT(config("", "3.5.0", "osImageUrl: a").warnings.at(0), Contains("key is \"osImageURL\""));
  const MachineConfig misspelt = config(users("{name: core, passwordHash: x, ssh_authorized_keys: [a]}"));
  CHECK_THAT(misspelt.warnings.at(0), Contains("key is \"sshAuthorizedKeys\""));
  CHECK(misspelt.provisioning.empty());
  CHECK_THAT(config("", "3.5.0", "kernelType: rt").warnings.at(0), Contains("taken as default"));
  CHECK_THAT(config("", "3.5.0, config: {merge: [{source: 'data:,'}]}").warnings.at(0), Contains("are ignored"));
  CHECK_THAT(parse_machine_config("spec: {config: {ignition: {version: 3.5.0}}}", "in").warnings.at(0),
             Contains("metadata.name: is missing"));

  std::string many;
  for (int i = 0; i < 500; ++i) many += "k" + std::to_string(i) + ": 1, ";
  CHECK(config(many).warnings.size() == 101);
}

TEST_CASE("a bad entry is refused with its field, its name and the cause") {
  const std::string unit = units("{name: a.service, contents: x, dropins: [{name: b.conf, contents: x}]}") + ", ";
  const auto [sections, message] = GENERATE_COPY(table<std::string, std::string>({
      {files("{path: /a}, {path: /b, mode: '0644'}"),
       "in.yaml: spec.config.storage.files[1].mode (in \"/b\"): expected an integer, found a string"},
      {files("{path: /a, mode: 0648}"), "expected an integer"},
      {files("{path: /a, mode: 1.5}"), "found a fraction"},
      {files("{path: /a, mode: -1}"), "outside 0 to 4095"},
      {"storage: {files: {path: /a}}", "storage.files: expected a list, found an object"},
      {"storage: {disks: [{wipeTable: 1}]}", "disks[0].wipeTable: expected true or false"},
      {files("null"), "files[0].path: is required"},
      {files("{path: a}"), "must be an absolute path"},
      {files("{path: /}"), "must not be the root"},
      {files("{path: /a/../b}"), "must not contain \"..\""},
      {files(R"({path: "/a\0"})"), "NUL"},
      {files("{path: /a//b/}"), "write \"/a/b\""},
      {files("{path: /" + std::string(256, 'a') + "}"), "component longer than 255"},
      {files("{path: " + repeated("/a", 2048) + "}"), "longer than 4095"},
      {files("{path: /a}, {path: /a}"), "duplicate path: it is also the file \"/a\" (spec.config.storage.files[0])"},
      {"storage: {files: [{path: /a}], directories: [{path: /a}]}", "directories[0].path (in \"/a\"): duplicate path"},
      {files("{path: /a}, {path: /a-b}, {path: /a/b/c}"), "(in \"/a/b/c\"): lies beneath the file \"/a\""},
      {"storage: {directories: [{path: /a/b}], links: [{path: /a, target: c}]}", "lies beneath the link"},
      {"storage: {links: [{path: /a}]}", "target (in \"/a\"): is required"},
      {"storage: {links: [{path: /a, target: /a}]}", "point to itself"},
      {"storage: {links: [{path: /a, target: ../b, hard: true}]}", "must not contain"},
      {unit + files("{path: /etc/systemd/system/a.service}"), "it is also the unit"},
      {unit + files("{path: /etc/systemd/system/a.service.d/b.conf}"), "it is also the drop-in"},
      {unit + files("{path: /etc/systemd/system/a.service.d}"), "is a parent of the drop-in"},
      {unit + files("{path: /etc/systemd/system/a.service/x}"), "lies beneath the unit"},
      {files("{path: /a, user: {id: -1}}"), "user.id (in \"/a\"): is outside"},
      {files("{path: /a, group: {id: 4294967295}}"), "group.id (in \"/a\"): is outside"},
      {files("{path: /a, user: {id: 0, name: root}}"), "not both"},
      {files("{path: /a, contents: {source: 'https://host.example/a'}}"), "remote sources are not supported"},
      {files("{path: /a, contents: {compression: xz}}"), "only supported compression is gzip"},
      {files("{path: /a, contents: {verification: {hash: x}}}"), "needs a source"},
      {units("{name: ../a.service}"), "must not contain a slash"},
      {units("{name: a}"), "a unit type"},
      {units("{name: a.service}, {name: a.service}"), "duplicate unit"},
      {units("{name: a.service, dropins: [{name: b/c.conf}]}"), "must not contain a slash"},
      {units("{name: a.service, dropins: [{name: b}]}"), "must end in .conf"},
      {units("{name: a.service, dropins: [{name: b.conf}, {name: b.conf}]}"), "duplicate drop-in"},
      {users("{name: core}, {name: core}"), "duplicate user"},
      {users("{name: core, sshAuthorizedKeys: [a, a]}"), "duplicate SSH key"},
      {users(R"({name: core, passwordHash: "a\nroot"})"), "colon or a newline"},
  }));
  CAPTURE(sections);
  CHECK_THAT(error_of(text(sections)), Contains(message));
}

TEST_CASE("a file may supply a unit or drop-in that has no contents") {
  const std::string entries = "{path: /etc/systemd/system/a.service}, {path: /etc/systemd/system/a.service.d/b.conf}";
  CHECK(config(units("{name: a.service, dropins: [{name: b.conf}]}") + ", " + files(entries)).files.size() == 2);
}

TEST_CASE("data URLs decode as Ignition decodes them") {
  CHECK(decode_data_url("data:,a+b%20%c3%A9%00,;") == std::string("a+b é\0,;", 9));
  CHECK(decode_data_url("data:text/plain;charset=utf-8;base64,YW\nI=") == "ab");
  CHECK(decode_data_url(R"(data:;name="a,\";base64,",YQ==)") == "YQ==");
  CHECK(decode_data_url("data:;base64,").empty());
  for (const char* bad : {"data:", "DATA:,a", "data:,a b", "data:,#", "data:,%4", "data:,%4g", "data:,%-1", "data:,é",
                          "data:text,a", "data:font/ttf,a", "data:;BASE64,YQ==", "data:;base64;a=b,YQ==",
                          "data:;base64,YQ", "data:;base64,Y===", "data:;base64,YQ==YQ==", "data:;base64,-_-_"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(decode_data_url(bad), ConfigError);
  }
}

TEST_CASE("base64 round-trips every byte at every length") {
  CHECK(encode_base64("foob") == "Zm9vYg==");
  std::string bytes;
  for (int byte = 255; byte >= 0; --byte) {
    REQUIRE(decode_base64(encode_base64(bytes)) == bytes);
    bytes += static_cast<char>(byte);
  }
}

TEST_CASE("kernel arguments keep their quotes, order and duplicates") {
  CHECK(split_kernel_arguments(" hugepagesz=1G\thugepages=4\nhugepagesz=2M hugepages=4 a=\"b  c\"d \"e f") ==
        Strings{"hugepagesz=1G", "hugepages=4", "hugepagesz=2M", "hugepages=4", "a=\"b  c\"d", "\"e f"});
  CHECK(split_kernel_arguments(" \n").empty());
}

TEST_CASE("the modes that people use are no mistakes, and their decimal look-alikes are") {
  for (const char* mode : {"0",    "0111", "0200", "0400", "0440", "0444", "0500", "0550", "0555", "0600",
                           "0604", "0640", "0644", "0660", "0664", "0666", "0700", "0705", "0711", "0744",
                           "0750", "0751", "0755", "0770", "0771", "0774", "0775", "0777"}) {
    CAPTURE(mode);
    CHECK(with_mode(mode, "3.5.0").mistakes.empty());
  }
  for (const char* mode : {"100", "111", "200", "400", "440", "444", "450", "500", "510"}) {
    CAPTURE(mode);
    CHECK(with_mode(mode, "3.5.0").mistakes.size() == 1);
  }
}
