// Ignition's `merge` and `replace`, for the configs that a data: URL embeds and for remote ones.
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "rendering/document.hpp"
#include "rendering/fragment.hpp"
#include "rendering/ignition.hpp"
#include "rendering/merge.hpp"
#include "rendering/remote.hpp"
#include "rendering/tree_builder.hpp"
#include "rendering/words.hpp"

namespace mcd::rendering {
namespace {

constexpr std::size_t most_levels = 10;
constexpr std::size_t most_configs = 1000;

class Embedder {
 public:
  Embedder(Fragment& fragment, Fetcher* fetcher, Diagnostics& diagnostics) : fragment_(fragment) {
    if (fetcher != nullptr) remote_.emplace(*fetcher, diagnostics);
  }

  void expand_whole(Value& config, const Field& field) {
    use({settings_of(config)});
    if (!expand(config, field, 1) || !remote_) return;
    // The files are fetched later, with what the merged config says. A replacement with no CAs keeps those before it.
    if (remote_->has_fetched() || std::ranges::any_of(config["storage"]["files"].items, has_remote_source)) {
      use({settings_of(config)});
      remote_->embed_authorities(config);
    }
    fragment_.has_fetched = remote_->has_fetched();
  }

 private:
  const Value* settings_of(const Value& config) { return remote_ ? remote_->settings_of(config) : nullptr; }
  void use(std::vector<const Value*> settings) {
    if (remote_) remote_->use(std::move(settings));
  }

  // Returns whether it had references.
  bool expand(Value& config, const Field& field, std::size_t level) {
    const Field references = field["ignition"]["config"];
    const Field replacement = references["replace"];
    const bool is_replaced = !replacement["source"].text().empty();
    if (!is_replaced && references["merge"].size() == 0) return false;
    // The merge would hide a repeated entry.
    check_part(fragment_.spec_field(field.diagnostics()), field);
    if (is_replaced) {
      Value child = read(replacement, level, {});
      if (!child) {
        child.place = config.place;
        child.set("ignition", {}).set("version", config["ignition"]["version"]);
      }
      config = std::move(child);
      return true;
    }
    std::vector<Value> children;
    std::vector<const Value*> settings{settings_of(config)};
    references["merge"].each([&](const Field& reference) {
      if (!reference.present()) return;
      if (Value child = read(reference, level, settings)) {
        settings.push_back(settings_of(children.emplace_back(std::move(child))));
      }
    });
    config.find("ignition")->take("config");
    std::vector<const Value*> parts{&config};
    for (const Value& child : children) parts.push_back(&child);
    config = merge_as_ignition(parts);
    return true;
  }

  // Unset when it was not fetched.
  std::optional<std::string> text_of(const Field& reference) {
    const bool is_fetched = is_remote(reference.value());
    if (is_fetched && remote_) return remote_->read(reference, reading_);
    std::string text = read_contents(reference, reading_);
    if (!is_fetched) return text;
    reference["source"].report(Rule::note, "is remote, and this command fetches nothing, so that config is left out");
    fragment_.unfetched.push_back({"", lowercase(reference["verification"]["hash"].text())});
    return std::nullopt;
  }

  // Absent when it cannot be read. Its own references are fetched with its settings merged over `settings`.
  Value read(const Field& reference, std::size_t level, std::vector<const Value*> settings) {
    const Field source = reference["source"];
    try {
      if (source.text().empty()) throw ConfigError("there is no source");
      if (level > most_levels) throw ConfigError(fmt::format("configs are nested more than {} deep", most_levels));
      if (fragment_.embedded.size() >= most_configs) throw ConfigError(fmt::format("there are over {}", most_configs));
      const std::size_t known = source.diagnostics().fatal_count();
      const std::optional<std::string> text = text_of(reference);
      if (!text || source.diagnostics().fatal_count() != known) return {};
      if (!std::exchange(read_.wrong_hashes, {}).empty()) throw ConfigError("its verification hash does not match");
      if (reading_.decoded_bytes > max_input_bytes) throw ConfigError("together they are larger than 64 MiB");
      Value child = parse_object(*text, "its text");
      total_.grow(extent_of(child));

      Origin& origin = fragment_.embedded.emplace_back(fragment_.origin);
      origin.outer = &fragment_.origin;
      adopt(child, origin, source.value().place.line);
      const Field field(child, source.diagnostics());
      if (!read_ignition(child, field, origin, fragment_)) return {};
      check_part(fragment_.spec_field(field.diagnostics()), field);
      settings.push_back(settings_of(child));
      use(std::move(settings));
      expand(child, field, level + 1);
      return child;
    } catch (const ConfigError& error) {
      source.refuse(Rule::node, fmt::format("the config that it refers to cannot be read: {}", error.what()));
      // No more is read after a limit is passed, nor decompressed.
      if (reading_.decoded_bytes > max_input_bytes) reading_.decoded_bytes = max_decoded_bytes;
      return {};
    }
  }

  Fragment& fragment_;
  std::optional<RemoteReader> remote_;
  MachineConfig read_;
  Reading reading_{.config = read_};
  Extent total_;
};

}  // namespace

void merge_embedded_configs(Fragment& fragment, Diagnostics& diagnostics, Fetcher* fetcher) {
  Value* config = fragment.spec.find("config");
  if (!fragment.origin.is_for_one_machine || config == nullptr) return;
  Embedder(fragment, fetcher, diagnostics).expand_whole(*config, fragment.config_field(diagnostics));
  config->key = "config";
}

}  // namespace mcd::rendering
