#include "rendering/remote.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "rendering/encoding.hpp"
#include "rendering/merge.hpp"
#include "rendering/words.hpp"

namespace mcd::rendering {
namespace {

bool is_sendable(const Value& header) {
  const auto is_of_token = [](unsigned char byte) {
    return std::isalnum(byte) != 0 ||
           std::string_view("!#$%&'*+-.^_`|~").find(static_cast<char>(byte)) != std::string_view::npos;
  };
  const auto is_control = [](unsigned char byte) { return (byte < ' ' && byte != '\t') || byte == 0x7f; };
  const std::string& name = header["name"].text;
  const std::string& value = header["value"].text;
  return !name.empty() && std::ranges::all_of(name, is_of_token) && !value.empty() &&
         std::ranges::none_of(value, is_control);
}

// A machine config server chooses the Ignition version by this.
constexpr const char* accepted_types = "Accept: application/vnd.coreos.ignition+json;version=3.5.0, */*;q=0.1";

std::vector<std::string> headers_to_send(const Value& resource) {
  std::map<std::string, std::string> by_name{{"accept", accepted_types}};
  for (const Value& header : resource["httpHeaders"].items) {
    by_name[lowercase(header["name"].text)] = header["name"].text + ": " + header["value"].text;
  }
  std::vector<std::string> lines;
  lines.reserve(by_name.size());
  for (auto& item : by_name) lines.push_back(std::move(item.second));
  return lines;
}

// The bytes have been verified, and a hash that stayed would be held against whatever is merged over them.
void put_data(Value& resource, std::string_view bytes) {
  constexpr std::size_t most_uncompressed = std::size_t{1} << 20;
  const bool is_large = bytes.size() > most_uncompressed;
  if (resource["source"]) resource.place = resource["source"].place;
  resource.items.clear();
  if (is_large) resource.set("compression", make_text("gzip"));
  resource.set("source",
               make_text("data:;base64," + (is_large ? encode_base64(gzipped(bytes)) : encode_base64(bytes))));
}

// A base holds what the same sources gave before, which the merge could not know again by their URLs.
void drop_what_the_base_appends(Value& list) {
  std::set<std::string> in_base;
  for (const Value& item : list.items) {
    if (item.place.origin->is_base) in_base.insert(item["source"].text);
  }
  std::erase_if(list.items, [&](const Value& item) {
    return !item.place.origin->is_base && in_base.contains(item["source"].text);
  });
}

// A cluster's config is left to be refused.
bool is_to_fetch(const Value& resource) {
  return is_remote(resource) && resource["source"].place.origin->is_for_one_machine;
}

}  // namespace

bool is_remote(const Value& resource) {
  const std::string& source = resource["source"].text;
  return !source.empty() && scheme_of(source) != "data";
}

bool has_remote_source(const Value& file) {
  return is_to_fetch(file["contents"]) || std::ranges::any_of(file["append"].items, is_to_fetch);
}

void check_remote(const Field& resource) {
  const Field source = resource["source"];
  const std::string scheme = scheme_of(source.text());
  if (!has_word("http https", scheme)) {
    source.refuse(Rule::node,
                  fmt::format("the scheme {} is not supported; use https, http with a hash, or data", scheme));
  } else if (scheme == "http" && resource["verification"]["hash"].text().empty()) {
    source.refuse(Rule::node,
                  "anyone on the way could change what comes over http; add verification.hash, or use https");
  } else if (std::ranges::any_of(source.text(), [](unsigned char byte) { return byte < ' '; })) {
    source.refuse(Rule::node, "a URL cannot hold a line break or another control character");
  }
  // An item would be named after its `name`, which may be a whole header line.
  if (!std::ranges::all_of(resource.value()["httpHeaders"].items, is_sendable)) {
    resource["httpHeaders"].refuse(Rule::node, "each needs a name that is one word, and a value with no line break");
  }
}

const Value* RemoteReader::settings_of(const Value& config) {
  Value& settings = kept_.emplace_back(Value{.type = Value::Type::object, .place = config.place});
  for (const char* key : {"proxy", "security", "timeouts"}) {
    if (const Value& member = config["ignition"][key]) settings.set(key, member);
  }
  return &settings;
}

// As in Ignition, a CA is fetched with the new proxy and timeouts but the old CAs, which stay if there are no new ones.
void RemoteReader::take_up_settings() {
  for (const auto& parts : std::exchange(pending_, {})) {
    const Value merged = merge_as_ignition(parts);
    const Field field(merged, diagnostics_, "ignition");
    settings_.http_proxy = field["proxy"]["httpProxy"].text();
    settings_.https_proxy = field["proxy"]["httpsProxy"].text();
    settings_.no_proxy = field["proxy"]["noProxy"].texts();
    settings_.answer_seconds =
        field["timeouts"]["httpResponseHeaders"].integer().value_or(FetchSettings().answer_seconds);
    settings_.total_seconds = field["timeouts"]["httpTotal"].integer().value_or(0);
    std::vector<std::string> bundles;
    field["security"]["tls"]["certificateAuthorities"].each([&](const Field& resource) {
      std::string bundle = read_authority(resource);
      if (std::ranges::count(bundles, bundle) == 0) bundles.push_back(std::move(bundle));
    });
    if (!bundles.empty()) settings_.authorities = std::move(bundles);
  }
}

std::string RemoteReader::read_authority(const Field& resource) {
  const auto [known, is_new] = authorities_.try_emplace(resource["source"].text());
  if (!is_new) return known->second;
  const auto bundle = read_now(resource, of_authorities_);
  if (bundle && bundle->find("-----BEGIN CERTIFICATE-----") == std::string::npos) {
    resource["source"].refuse(Rule::node, "holds no certificate in PEM form");
    has_failed_ = true;
  }
  return known->second = bundle.value_or("");
}

std::optional<std::string> RemoteReader::read(const Field& resource, Reading& reading) {
  take_up_settings();
  return read_now(resource, reading);
}

std::optional<std::string> RemoteReader::read_now(const Field& resource, Reading& reading) {
  if (has_failed_) return std::nullopt;
  const std::size_t known = diagnostics_.fatal_count();
  const Field source = resource["source"];
  std::string bytes = read_contents(resource, reading);
  if (is_remote(resource.value()) && diagnostics_.fatal_count() == known) {
    has_fetched_ = true;
    try {
      bytes = unpack_contents(resource, fetcher_.fetch({source.text(), headers_to_send(resource.value()), settings_}),
                              reading);
    } catch (const ConfigError& error) {
      source.refuse(Rule::node, fmt::format("cannot be fetched: {}", error.what()));
    }
  }
  if (!std::exchange(reading.config.wrong_hashes, {}).empty()) {
    resource["verification"]["hash"].refuse(Rule::node, "the verification hash does not match the contents");
  }
  has_failed_ = diagnostics_.fatal_count() != known;
  return has_failed_ ? std::nullopt : std::optional(std::move(bytes));
}

void RemoteReader::embed_authorities(Value& config) {
  take_up_settings();
  if (has_failed_ || settings_.authorities.empty()) return;
  Value& tls = config.find("ignition")->set("security", {}).set("tls", {});
  Value& list = tls.set("certificateAuthorities", {.type = Value::Type::list});
  for (const std::string& bundle : settings_.authorities) {
    put_data(list.items.emplace_back(Value{.place = list.place}), bundle);
  }
}

bool embed_remote_files(Value& config, const Field& field, Fetcher& fetcher) {
  if (std::ranges::none_of(config["storage"]["files"].items, has_remote_source)) return false;
  RemoteReader remote(fetcher, field.diagnostics());
  remote.use({remote.settings_of(config)});
  MachineConfig unused;
  Reading reading{.config = unused};
  const auto embed = [&](Value& resource, const Field& holder) {
    if (!is_to_fetch(resource)) return;
    if (const auto bytes = remote.read(holder.child(resource), reading)) put_data(resource, *bytes);
  };
  for (Value& file : config.find("storage")->items_of("files")) {
    const Field entry = field["storage"]["files"].child(file);
    if (Value* contents = file.find("contents")) embed(*contents, entry);
    if (Value* list = file.find("append"); list != nullptr && std::ranges::any_of(list->items, is_to_fetch)) {
      for (Value& item : list->items) embed(item, entry["append"]);
      drop_what_the_base_appends(*list);
    }
  }
  remote.embed_authorities(config);
  return remote.has_fetched();
}

void note_unfetched_files(const Field& ignition, MachineConfig& config) {
  const Field files = ignition["storage"]["files"];
  for (const Value& entry : files.value().items) {
    if (!has_remote_source(entry)) continue;
    const std::string& path = entry["path"].text;
    const auto file = std::ranges::lower_bound(config.files, path, {}, &File::path);
    if (file == config.files.end() || file->path != path) continue;
    file->redacted_length = 0;
    config.unfetched.push_back(
        {path, entry["append"] ? "" : lowercase(entry["contents"]["verification"]["hash"].text)});
    files.child(entry).report(Rule::note,
                              "has a remote source, and this command fetches nothing, so its content is not checked");
  }
}

}  // namespace mcd::rendering
