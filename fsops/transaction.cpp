#include "fsops/transaction.hpp"

#include <fmt/core.h>

#include <array>

#include "fsops/durable.hpp"
#include "fsops/error.hpp"
#include "fsops/labels.hpp"
#include "fsops/path.hpp"
#include "fsops/place.hpp"
#include "fsops/rescue.hpp"
#include "fsops/staging.hpp"
#include "fsops/undo.hpp"

namespace mcd::fsops {
namespace {

constexpr std::string_view abandoned_name = "journal.abandoned";
constexpr std::string_view changed_meanwhile = "was changed while the update replaced it; that version";

}  // namespace

Transaction::Transaction(const Root& root, const std::string& directory)
    : root_(root), directory_(root.resolve(directory, Follow::all)) {}

std::string Transaction::journal_path(Phase phase) const {
  constexpr std::array names{"journal.scratch", "journal.undo", "journal.committed"};
  return join(directory_, names.at(static_cast<std::size_t>(phase)));
}

std::optional<Transaction::Phase> Transaction::phase() const {
  for (const Phase phase : {Phase::undo, Phase::committed, Phase::scratch}) {
    if (root_.inspect_physical(journal_path(phase))) return phase;
  }
  return std::nullopt;
}

Journal Transaction::load(Phase phase) const {
  const auto path = journal_path(phase);
  const auto text = root_.read(path).value_or("");
  try {
    return decode_journal(text);
  } catch (const Error& error) {
    throw Error(fmt::format("the journal {} is damaged: {}", path, error.what()), EBADMSG);
  }
}

void Transaction::rename_journal(const std::string& from, const std::string& to) {
  const Fd directory = root_.open_physical_directory(directory_);
  move_node({directory.get(), name_of(from), from}, {directory.get(), name_of(to), to});
  flush(directory.get(), directory_);
}

void Transaction::publish(const Batch& batch, const Journal& journal, Rescue& rescue) {
  const auto stages = open_stages(root_, journal);
  std::optional<Labels> labels;
  for (std::size_t i = 0; i < journal.records.size(); ++i) {
    const auto& record = journal.records[i];
    const auto& step = batch.items()[i].step;
    const Fd directory = root_.open_physical_directory(parent_of(step.path));
    if (!directory) {
      throw Error(fmt::format("cannot change {}: its directory was removed, or replaced by a link, during the update",
                              step.path),
                  ENOENT);
    }
    const Place place{directory.get(), name_of(step.path), step.path};
    // A change to the node that the stage holds is seen when the stage is deleted. Any other node would be gone by
    // then.
    if (const Node now = record.keeps_old() ? place.inspect() : Node();
        now && now.type != Type::directory && !is_unchanged(batch.items()[i].before, now) &&
        !is_unchanged(inspect_at(stages[record.stage].get(), old_name(i), step.path), now)) {
      rescue.keep(place, changed_meanwhile);
    }
    if (record.in_place) {
      const Fd changed = change_metadata(place, step.metadata);
      // Undo does not bring a wrong label back.
      if (step.relabel) (labels ? *labels : labels.emplace(root_)).apply(place, step.path);
      flush(changed.get(), step.path);
    } else if (record.stages_new()) {
      move_node({stages[record.stage].get(), new_name(i), step.path}, place,
                record.keeps_old() ? Existing::replace : Existing::refuse);
    } else if (!remove_node(place) && step.kind != Step::Kind::remove_if_empty) {
      fail("remove", step.path, ENOTEMPTY);
    }
  }
  flush_parents(root_, journal);
}

std::vector<std::string> Transaction::commit(const Batch& batch) {
  if (const auto unfinished = phase()) throw Error(journal_path(*unfinished) + " is from an unfinished transaction");
  const Journal journal = prepare_journal(root_, batch, directory_);
  Rescue rescue(root_, directory_);
  try {
    // The journal names the stages before they exist, so that none can be left behind unknown.
    write_file(root_, journal_path(Phase::scratch), encode_journal(journal), owned_by_us(0600));
    fill_stages(root_, batch, journal);
    rename_journal(journal_path(Phase::scratch), journal_path(Phase::undo));
    publish(batch, journal, rescue);
    rename_journal(journal_path(Phase::undo), journal_path(Phase::committed));
  } catch (const Error& error) {
    std::string message = error.what();
    for (const auto& note : rescue.notes) message += "; " + note;
    try {
      // A commit whose flush failed does not count.
      for (const auto& note : revert()) message += "; " + note;
    } catch (const Error& second) {
      message += std::string("; cleaning up failed too: ") + second.what();
    }
    throw Error(message, error.code());
  }
  return std::move(rescue.notes);
}

std::vector<std::string> Transaction::recover() {
  remove_tree(root_, join(directory_, temporary_name));
  const auto found = phase();
  if (!found) return {};
  const Journal journal = load(*found);
  // The process that renamed the journal may have died before it flushed the new name.
  flush(root_.open_physical_directory(directory_).get(), directory_);
  if (found == Phase::committed) return {};

  Rescue rescue(root_, directory_);
  if (found == Phase::undo) undo(root_, journal, rescue);
  clean_up(*found, journal);
  return std::move(rescue.notes);
}

std::vector<std::string> Transaction::revert() {
  if (phase() == Phase::committed) rename_journal(journal_path(Phase::committed), journal_path(Phase::undo));
  return recover();
}

std::vector<std::string> Transaction::finish() {
  if (phase() != Phase::committed) return {};
  const Journal journal = load(Phase::committed);
  Rescue rescue(root_, directory_);
  const auto stages = open_stages(root_, journal);
  for (std::size_t i = 0; i < journal.records.size(); ++i) {
    const auto& record = journal.records[i];
    if (!record.keeps_old() || !stages[record.stage]) continue;
    const Place old{stages[record.stage].get(), old_name(i), record.path};
    const Node node = old.inspect();
    if (node && node.type != Type::directory && !record.is_old_node(node)) rescue.keep(old, changed_meanwhile);
  }
  clean_up(Phase::committed, journal);
  return std::move(rescue.notes);
}

void Transaction::clean_up(Phase phase, const Journal& journal) {
  if (phase != Phase::scratch) rename_journal(journal_path(phase), journal_path(Phase::scratch));
  remove_stages(root_, journal);
  remove_tree(root_, journal_path(Phase::scratch));
}

std::string Transaction::abandon() {
  auto aside = join(directory_, abandoned_name);
  while (const auto found = phase()) move(root_, journal_path(*found), aside);
  return aside;
}

bool Transaction::was_ever_abandoned() const {
  return static_cast<bool>(root_.inspect_physical(join(directory_, abandoned_name)));
}

}  // namespace mcd::fsops
