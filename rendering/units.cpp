#include <algorithm>
#include <array>
#include <map>

#include "rendering/ignition.hpp"

namespace mcd::rendering {
namespace {

constexpr std::array unit_suffixes = {".service", ".socket", ".device", ".mount",    ".automount", ".swap",
                                      ".target",  ".path",   ".timer",  ".snapshot", ".slice",     ".scope"};

// Reads units or drop-ins, and sorts them. `read_details` gets each one's field and what there is of it so far.
template <typename Item, typename Details>
std::vector<Item> read_named_texts(const Field& list, const char* kind, Details read_details) {
  std::vector<Item> items;
  std::map<std::string_view, const Value*> seen;
  list.each([&](const Field& field) {
    const std::size_t known = field.diagnostics().fatal_count();
    const Field name = field["name"];
    Item item{.name = name.text()};
    // A text of no length is known in full, redacted or not.
    const auto length = redacted_length(field["contents"]);
    if (!length) item.contents = field["contents"].text();
    if (length != 0U) item.redacted_length = length;
    read_details(field, item);

    if (const auto [first, is_new] = seen.try_emplace(name.text(), &field.value()); !is_new) {
      name.refuse(Rule::ignition,
                  std::string("duplicate ") + kind + ": it is also " + list.child(*first->second).location());
    }
    check_no_nul(name);
    if (item.name.find('/') != std::string::npos) name.refuse(Rule::node, "must not contain a slash");
    if (item.name.size() > max_name_bytes) name.refuse(Rule::node, "is longer than 255 bytes");
    if (field.diagnostics().fatal_count() == known) items.push_back(std::move(item));
  });
  std::sort(items.begin(), items.end(), [](const Item& a, const Item& b) { return a.name < b.name; });
  items.shrink_to_fit();
  return items;
}

void read_dropin(const Field& field, const Dropin& dropin) {
  if (!dropin.name.ends_with(".conf")) field["name"].refuse(Rule::ignition, "must end in .conf");
}

void read_unit(const Field& field, Unit& unit) {
  const Field name = field["name"];
  const auto* const type =
      std::ranges::find_if(unit_suffixes, [&](const char* each) { return unit.name.ends_with(each); });
  if (type == unit_suffixes.end() || unit.name == *type) {
    name.refuse(type == unit_suffixes.end() ? Rule::ignition : Rule::node,
                "must be a name and a unit type, such as .service, .socket, .mount or .timer");
  }
  unit.enabled = field["enabled"].flag();
  unit.mask = field["mask"].flag();
  unit.dropins = read_named_texts<Dropin>(field["dropins"], "drop-in", read_dropin);
  if (!unit.dropins.empty() && unit.name.size() + 2 > max_name_bytes) {
    name.refuse(Rule::node, "with .d added for its drop-ins, is longer than 255 bytes");
  }
}

}  // namespace

void read_units(const Field& units, Reading& reading) {
  reading.config.units = read_named_texts<Unit>(units, "unit", read_unit);
}

}  // namespace mcd::rendering
