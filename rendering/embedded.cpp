// Ignition's `merge` and `replace`, for the configs that a data: URL embeds.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "rendering/document.hpp"
#include "rendering/fragment.hpp"
#include "rendering/ignition.hpp"
#include "rendering/merge.hpp"
#include "rendering/tree_builder.hpp"

namespace mcd::rendering {
namespace {

constexpr std::size_t most_levels = 10;
constexpr std::size_t most_configs = 1000;

bool is_embedded(const Value& reference) { return reference["source"].text.starts_with("data:"); }

class Embedder {
 public:
  explicit Embedder(Fragment& fragment) : fragment_(fragment) {}

  void expand(Value& config, const Field& field, std::size_t level) {
    const Field references = field["ignition"]["config"];
    const Field replacement = references["replace"];
    const bool is_replaced = !replacement["source"].text().empty();
    if (is_replaced ? !is_embedded(replacement.value())
                    : std::ranges::none_of(references.value()["merge"].items, is_embedded)) {
      return;
    }
    // The merge would hide a repeated entry.
    check_part(fragment_.spec_field(field.diagnostics()), field);
    if (is_replaced) {
      if (Value child = read(replacement, level)) config = std::move(child);
      return;
    }
    std::vector<Value> children;
    references["merge"].each([&](const Field& reference) {
      if (is_embedded(reference.value())) children.push_back(read(reference, level));
    });
    std::erase_if(config.find("ignition")->find("config")->find("merge")->items, is_embedded);
    std::vector<const Value*> parts{&config};
    for (const Value& child : children) parts.push_back(&child);
    std::erase_if(parts, [](const Value* part) { return !*part; });
    config = merge_as_ignition(parts);
  }

 private:
  // Absent when it cannot be read.
  Value read(const Field& reference, std::size_t level) {
    const Field source = reference["source"];
    try {
      if (level > most_levels) throw ConfigError(fmt::format("configs are nested more than {} deep", most_levels));
      if (fragment_.embedded.size() >= most_configs) throw ConfigError(fmt::format("there are over {}", most_configs));
      const std::size_t known = source.diagnostics().fatal_count();
      const std::string text = read_contents(reference, reading_);
      if (source.diagnostics().fatal_count() != known) return {};
      if (!std::exchange(read_.wrong_hashes, {}).empty()) throw ConfigError("its verification hash does not match");
      if (reading_.decoded_bytes > max_input_bytes) throw ConfigError("together they are larger than 64 MiB");
      Value child = parse_object(text, "its text");
      total_.grow(extent_of(child));

      Origin& origin = fragment_.embedded.emplace_back(fragment_.origin);
      origin.outer = &fragment_.origin;
      adopt(child, origin, source.value().place.line);
      const Field field(child, source.diagnostics());
      if (!read_ignition(child, field, origin, fragment_)) return {};
      check_part(fragment_.spec_field(field.diagnostics()), field);
      expand(child, field, level + 1);
      return child;
    } catch (const ConfigError& error) {
      source.refuse(Rule::node, fmt::format("the config that it embeds cannot be read: {}", error.what()));
      // No more is read after a limit is passed, nor decompressed.
      if (reading_.decoded_bytes > max_input_bytes) reading_.decoded_bytes = max_decoded_bytes;
      return {};
    }
  }

  Fragment& fragment_;
  MachineConfig read_;
  Reading reading_{.config = read_};
  Extent total_;
};

}  // namespace

void merge_embedded_configs(Fragment& fragment, Diagnostics& diagnostics) {
  const Origin& origin = fragment.origin;
  // Nodes of a cluster ignore references, so a rendered config means the same to a person's command.
  const bool follows = origin.dialect == Dialect::cluster
                           ? fragment.is_ignition
                           : origin.dialect == Dialect::machine && !fragment.is_rendered() && !origin.is_generated;
  Value* config = fragment.spec.find("config");
  if (!follows || config == nullptr) return;
  Embedder(fragment).expand(*config, fragment.config_field(diagnostics), 1);
  config->key = "config";
}

}  // namespace mcd::rendering
