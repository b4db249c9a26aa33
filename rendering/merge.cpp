#include "rendering/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "rendering/message.hpp"

namespace mcd::rendering {
namespace {

// What each config has at one place, in the order of the merge.
using Parts = std::vector<const Value*>;

// Merges all the configs at once, place by place. Pair by pair gives the same, in quadratic time.
class Merger {
 public:
  Merger(Dialect dialect, Diagnostics& diagnostics) : dialect_(dialect), diagnostics_(diagnostics) {}

  Value merge_objects(const Parts& parts, std::string_view entry) {
    Value result{
        .type = Value::Type::object, .is_merged = true, .key = parts.back()->key, .place = parts.back()->place};
    std::map<std::string_view, Parts> members;
    for (const Value* part : parts) {
      for (const Value& member : part->items) {
        if (member.type != Value::Type::list) members[member.key].push_back(&member);
      }
    }
    for (const auto& [key, own] : members) result.items.push_back(merge_values(own, entry));
    merge_lists(parts, entry, result);
    return result;
  }

  Value merge_values(const Parts& parts, std::string_view entry) {
    const Value& last = *parts.back();
    if (parts.size() == 1) return last;
    if (std::ranges::any_of(parts, &Value::is_redacted)) return merge_over_redacted(parts, entry);
    if (last.type == Value::Type::object) return merge_objects(parts, entry);
    if (last.key == "version" || last.key == "overwrite" || last.key == "compression") return last;
    for (std::size_t i = 1; i < parts.size(); ++i) {
      if (parts[i]->text == parts[i - 1]->text && parts[i]->number == parts[i - 1]->number) continue;
      note_override(*parts[i - 1], *parts[i], last.key == "source" ? "contents" : last.key, entry);
    }
    return last;
  }

 private:
  struct Entry {
    const Value* list;  // The latest that has it. Null once the entry has moved to another list.
    Parts parts;
  };

  // Redacted contents hide whatever came before them, and stay unknown unless later ones take their place.
  Value merge_over_redacted(const Parts& parts, std::string_view entry) {
    const auto redacted =
        std::find_if(parts.rbegin(), parts.rend(), [](const Value* part) { return part->is_redacted(); });
    const Parts later(redacted.base(), parts.end());
    const auto replaces = [](const Value* part) { return part->type == Value::Type::text || (*part)["source"]; };
    return std::ranges::any_of(later, replaces) ? merge_values(later, entry) : **redacted;
  }

  // A base holds what the same files said before, so to override that is simply to change it.
  void note_override(const Value& earlier, const Value& later, std::string_view what, std::string_view entry) {
    const Origin& loser = *earlier.place.origin;
    if (loser.is_base || later.place.origin->is_generated) return;
    diagnostics_.add(
        Rule::overridden, later.place,
        fmt::format("overrides the {}{} that {} sets at {}:{}", what, entry.empty() ? "" : " of " + in_quotes(entry),
                    escaped(loser.config), escaped(loser.file), earlier.place.line));
  }

  std::vector<Entry> gather_entries(const Parts& parts) {
    std::vector<Entry> entries;
    std::map<std::string, std::size_t> index;
    for (const Value* part : parts) {
      for (const Value& list : part->items) {
        if (list.type != Value::Type::list) continue;
        for (const Value& item : list.items) {
          if (item) add_entry(list, item, entries, index);
        }
      }
    }
    return entries;
  }

  // A base holds what the same files said before, and to merge them again must not append it again.
  static bool is_in_base(const Value& list, const Value& item, const std::vector<Entry>& entries) {
    const auto is_of_base = [](const Value& value) { return value.place.origin->is_base; };
    return !is_of_base(item) && std::ranges::any_of(entries, [&](const Entry& entry) {
      return entry.list != nullptr && entry.list->key == list.key && is_of_base(*entry.parts.front()) &&
             json_text_of(*entry.parts.front()) == json_text_of(item);
    });
  }

  void add_entry(const Value& list, const Value& item, std::vector<Entry>& entries,
                 std::map<std::string, std::size_t>& index) {
    if (is_appended(list.key)) {
      if (!is_in_base(list, item, entries)) entries.push_back({&list, {&item}});
      return;
    }
    const auto [known, is_new] = index.try_emplace(key_of(list.key, item), entries.size());
    if (is_new) return entries.push_back({&list, {&item}});
    Entry& entry = entries[known->second];
    if (list.key == "httpHeaders" && !item["value"]) {
      entry.list = nullptr;
      index.erase(known);
    } else if (entry.list->key == list.key) {
      entry.list = &list;
      entry.parts.push_back(&item);
    } else {
      // A link takes the place of a file, and nothing of the file is left.
      note_override(*entry.parts.back(), item, "entry", name_of_entry(item, item.text));
      entry.list = nullptr;
      known->second = entries.size();
      entries.push_back({&list, {&item}});
    }
  }

  void merge_lists(const Parts& parts, std::string_view outer, Value& result) {
    for (const Entry& entry : gather_entries(parts)) {
      if (entry.list == nullptr) continue;
      Value item = merge_values(entry.parts, name_of_entry(*entry.parts.back(), outer));
      if (dialect_ == Dialect::cluster && entry.list->key == "files") settle_compression(*entry.parts.back(), item);
      Value* list = result.find(entry.list->key);
      if (list == nullptr) list = &result.set(entry.list->key, {.type = Value::Type::list, .place = entry.list->place});
      list->items.push_back(std::move(item));
    }
  }

  // The controller takes the compression from the last config that lists the file, whether or not that has contents.
  void settle_compression(const Value& last, Value& file) {
    if (!file.is_merged || !last["contents"]["compression"].text.empty()) return;
    // A machine's record may hold a file compressed that no one wrote so.
    if (last.place.origin->dialect == Dialect::machine && !last["contents"]["source"]) return;
    Value* contents = file.find("contents");
    if (contents == nullptr) return;
    const Value compression = contents->take("compression");
    if (compression.text.empty() || compression.place.origin != (*contents)["source"].place.origin) return;
    diagnostics_.add(Rule::content, last.place,
                     fmt::format("{} will hold raw gzip data: this entry drops the compression that {} sets, and keeps "
                                 "its source; repeat `compression: gzip`",
                                 in_quotes(file["path"].text), escaped(compression.place.origin->file)));
  }

  Dialect dialect_;
  Diagnostics& diagnostics_;
};

Value merge_ignition(const Selection& selection, Merger& merger) {
  Parts parts;
  for (const Fragment* fragment : selection) {
    if (const Value& config = fragment->spec["config"]) parts.push_back(&config);
  }
  Value config = parts.empty() ? Value{.place = selection.back()->place()} : merger.merge_objects(parts, "");
  if (config.find("ignition") == nullptr) config.set("ignition", {});
  const bool needs_newest = std::ranges::any_of(selection, [](const Fragment* fragment) {
    const auto is_newest = [](const Origin& origin) { return origin.version.at_least(3, 6); };
    return is_newest(fragment->origin) || std::ranges::any_of(fragment->embedded, is_newest);
  });
  config.find("ignition")->set("version", make_text(needs_newest ? "3.6.0" : "3.5.0"));
  if (Value* storage = config.find("storage")) {
    for (Value& file : storage->items_of("files")) {
      if (!file["overwrite"]) file.set("overwrite", make_flag(true));
    }
  }
  return config;
}

Value joined_list(const Selection& selection, const char* key) {
  Value list{.type = Value::Type::list};
  std::map<std::string_view, std::size_t> in_base;
  for (const Fragment* fragment : selection) {
    for (const Value& item : fragment->spec[key].items) {
      if (!item) continue;
      std::size_t& copies = in_base[item.text];
      if (fragment->origin.is_base) {
        ++copies;
      } else if (copies > 0) {
        --copies;
        continue;
      }
      list.items.push_back(item);
      list.place = item.place;
    }
  }
  return list;
}

}  // namespace

bool is_appended(std::string_view list) { return list == "append" || list == "options" || list == "mountOptions"; }

std::string key_of(std::string_view list, const Value& item) {
  const auto keyed = [](std::string_view space, std::string_view name) { return fmt::format("{} {}", space, name); };
  if (list == "files" || list == "directories" || list == "links") return keyed("node", item["path"].text);
  if (list == "shouldExist" || list == "shouldNotExist") return keyed("argument", item.text);
  if (list == "disks" || list == "filesystems") return keyed(list, item["device"].text);
  if (list == "merge" || list == "certificateAuthorities") return keyed(list, item["source"].text);
  if (list == "tang") return keyed(list, item["url"].text);
  if (list == "partitions") {
    const std::int64_t number = item["number"].number;
    return number != 0 ? keyed("number", std::to_string(number)) : keyed("label", item["label"].text);
  }
  return keyed(list, item.type == Value::Type::object ? item["name"].text : item.text);
}

Value merge_as_ignition(const std::vector<const Value*>& configs) {
  // To override is what an embedded config is for.
  Diagnostics overrides;
  return Merger(Dialect::machine, overrides).merge_objects(configs, "");
}

Value merge(const Selection& selection, Diagnostics& diagnostics) {
  Merger merger(Dialect::cluster, diagnostics);
  Value spec{.place = selection.back()->place()};
  spec.set("config", merge_ignition(selection, merger));
  for (const char* key : {"kernelArguments", "extensions"}) spec.set(key, joined_list(selection, key));

  const auto set_last = [&](const char* key, Value fallback, bool (*counts)(const Value&)) {
    Parts parts;
    for (const Fragment* fragment : selection) {
      if (const Value& value = fragment->spec[key]; value && counts(value)) parts.push_back(&value);
    }
    spec.set(key, parts.empty() ? std::move(fallback) : merger.merge_values(parts, ""));
  };
  set_last("fips", make_flag(false), [](const Value& fips) { return fips.is_true(); });
  set_last("kernelType", make_text("default"),
           [](const Value& type) { return type.text == "realtime" || type.text == "64k-pages"; });
  // The generated configs only repeat the cluster's default, which any other overrides.
  for (const char* key : {"osImageURL", "baseOSExtensionsContainerImage"}) {
    set_last(key, make_text(""),
             [](const Value& image) { return !image.text.empty() && image.place.origin->is_generated; });
    set_last(key, spec[key],
             [](const Value& image) { return !image.text.empty() && !image.place.origin->is_generated; });
  }
  return spec;
}

}  // namespace mcd::rendering
