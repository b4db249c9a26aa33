#include "daemon/plan/finding.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "daemon/plan/appended.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::plan {
namespace {

using fsops::Node;
using fsops::Type;

// Reads no further than the first difference, however large the file has become.
std::optional<std::size_t> first_difference(const fsops::Fd& file, const Entry& entry) {
  std::array<char, 65536> buffer;
  auto rest = entry.text();
  while (true) {
    const auto count =
        fsops::must("read", entry.path, [&] { return ::read(file.get(), buffer.data(), buffer.size()); });
    const std::string_view chunk(buffer.data(), count);
    if (chunk.empty() && rest.empty()) return std::nullopt;
    if (chunk.empty() || !rest.starts_with(chunk)) {
      const auto same = std::mismatch(rest.begin(), rest.end(), chunk.begin(), chunk.end()).first - rest.begin();
      return entry.text().size() - rest.size() + same;
    }
    rest.remove_prefix(chunk.size());
  }
}

std::string in_words(Type type, std::string_view target) {
  if (type == Type::absent) return "nothing";
  if (type == Type::link) return "a link to " + text::printable(target);
  return type == Type::special ? "a device, FIFO or socket" : "a " + std::string(to_string(type));
}

class Comparer {
 public:
  Comparer(const fsops::Root& root, const std::string& physical, const Entry& entry, LastDirectory& last)
      : root_(root),
        physical_(physical),
        entry_(entry),
        directory_(last.open(root, fsops::parent_of(physical))),
        name_(fsops::name_of(physical)) {
    if (directory_) result_.node = fsops::inspect_at(directory_.get(), name_, entry.path);
  }

  Comparison run(const fsops::Labels* labels) {
    if (entry_.role == Role::mask || entry_.role == Role::enablement) {
      compare_unit_link();
    } else if (entry_.type == Type::absent) {
      compare_empty_dropin();
    } else if (!node()) {
      differ("missing", entry_.type == Type::file ? "could not stat file " + quoted() : "missing " + subject(),
             wanted(), found());
    } else if (node().type != entry_.type) {
      differ("type", "type mismatch for " + subject(), wanted(), found());
    } else if (entry_.hard_link) {
      compare_hard_link();
    } else {
      if (entry_.type == Type::file) entry_.any_content ? compare_appended() : compare_content();
      if (entry_.type == Type::link && node().target != entry_.text()) {
        differ("link-target", "target mismatch for " + subject(), std::string(entry_.text()), node().target);
      }
      compare_metadata();
    }
    // The names of one file share a label, so a hard link cannot have its own.
    if (labels != nullptr && node() && node().type == entry_.type && !entry_.hard_link) compare_label(*labels);
    return std::move(result_);
  }

 private:
  const Node& node() const { return result_.node; }
  std::string quoted() const { return text::quoted(entry_.path); }
  std::string subject() const { return std::string(to_string(entry_.type)) + " " + quoted(); }
  std::string wanted() const { return in_words(entry_.type, entry_.text()); }
  std::string found() const { return in_words(node().type, node().target); }

  void note(const std::string& kind, const std::string& headline, const std::string& expected,
            const std::string& actual) {
    const bool degrades = entry_.checked_upstream && kind != "owner" && kind != "label";
    result_.findings.push_back({
        .path = entry_.path,
        .kind = kind,
        .expected = expected,
        .found = actual,
        .message = text::printable(fmt::format("{}: expected {}, found {}", headline, expected, actual)),
        .unit = entry_.unit,
        .severity = degrades ? Finding::Severity::degrade : Finding::Severity::strict,
        .physical = physical_,
    });
  }

  void differ(const std::string& kind, const std::string& headline, const std::string& expected,
              const std::string& actual) {
    result_.data_differs = true;
    note(kind, headline, expected, actual);
  }

  void compare_unit_link() {
    if (node().type == entry_.type && node().target == entry_.text()) return;
    const bool is_mask = entry_.role == Role::mask;
    const std::string state = is_mask ? (entry_.type == Type::link ? "masked" : "unmasked")
                                      : (entry_.type == Type::link ? "enabled" : "disabled");
    differ(is_mask ? "mask" : "enablement", fmt::format("unit {} should be {}, at {}", entry_.unit, state, quoted()),
           wanted(), found());
  }

  void compare_empty_dropin() {
    if (!node() || (node().type == Type::file && node().size == 0)) return;
    const auto actual = node().type == Type::file ? fmt::format("{} bytes", node().size) : found();
    differ("content", "content mismatch for file " + quoted(), "an empty drop-in or none", actual);
  }

  void compare_hard_link() {
    const Node target = root_.inspect(entry_.text());
    if (target.inode == node().inode && target.device == node().device) return;
    differ("link-target", "target mismatch for hard link " + quoted(), std::string(entry_.text()), "another file");
  }

  void compare_size() {
    const auto size = entry_.size();
    if (!size || *size == node().size) return;
    differ("content", "content mismatch for file " + quoted(), fmt::format("{} bytes", *size),
           fmt::format("{} bytes", node().size));
  }

  void compare_appended() {
    if (entry_.text().empty()) return;
    const fsops::Fd file = fsops::open_file_at(directory_.get(), name_, entry_.path, node());
    const auto content = file ? fsops::read_all(file.get(), entry_.path, fsops::Root::default_read_limit) : "";
    if (has_appended(content, entry_.text())) return;
    differ("content", "content mismatch for file " + quoted(),
           fmt::format("the {} bytes that the config appends", entry_.text().size()), "a file without them");
  }

  // The file has been compared already, account by account. What other programs write to it is no drift.
  void compare_accounts(const AccountEdit& edit) {
    constexpr std::size_t most_bytes = 500;
    if (edit.differences.empty()) return;
    const auto headline = text::truncated(text::joined(edit.differences, ", "), most_bytes) + " in " + quoted();
    if (edit.is_only_passwords) return differ("password", headline, "the config's hash", "another");
    differ("account", headline, "the config's accounts", "others");
  }

  void compare_content() {
    if (entry_.redacted_length) return compare_size();
    if (entry_.account_edit) return compare_accounts(*entry_.account_edit);
    const fsops::Fd file = fsops::open_file_at(directory_.get(), name_, entry_.path, node());
    if (!file) return differ("missing", "could not stat file " + quoted(), wanted(), "nothing");
    const auto offset = first_difference(file, entry_);
    if (!offset) return;
    const auto same = entry_.text().substr(0, *offset);
    const auto line = fmt::format(" from line {}", 1 + std::ranges::count(same, '\n'));
    const bool keys = entry_.role == Role::ssh_keys;
    // After a last key that ends in a newline, upstream adds another and Ignition does not.
    if (keys && same.ends_with('\n') && entry_.text().substr(*offset) == "\n" && node().size == *offset) return;
    differ(keys ? "ssh-keys" : "content",
           (keys ? "SSH keys mismatch in " : "content mismatch for file ") + quoted() + line,
           fmt::format("{} bytes", entry_.text().size()), found_content());
  }

  // The differences that no editor shows get a name.
  std::string found_content() const {
    const auto wanted = entry_.text();
    auto size = fmt::format("{} bytes", node().size);
    if (node().size == wanted.size()) return size + " with other content";
    if (node().size > 2 * wanted.size() + 2) return size;
    const fsops::Fd file = fsops::open_file_at(directory_.get(), name_, entry_.path);
    auto text = file ? fsops::read_all(file.get(), entry_.path, fsops::Root::default_read_limit) : "";
    if (wanted.ends_with('\n') && wanted.substr(0, wanted.size() - 1) == text)
      return size + ", lacking only the final newline";
    if (text.ends_with('\n') && text.substr(0, text.size() - 1) == wanted)
      return size + ", with only a final newline added";
    std::string bare(wanted);
    std::erase(bare, '\r');
    std::erase(text, '\r');
    return text == bare ? size + ", differing only in their line ends" : size;
  }

  void compare_metadata() {
    const auto& actual = node().metadata;
    const auto expected = entry_.metadata_over(actual);
    if (entry_.type != Type::link && expected.mode != actual.mode) {
      note("mode", "mode mismatch for " + subject(), text::octal(expected.mode), text::octal(actual.mode));
    }
    if (expected.uid != actual.uid || expected.gid != actual.gid) {
      note("owner", "owner mismatch for " + subject(), numeric_owner(expected), numeric_owner(actual));
    }
  }

  void compare_label(const fsops::Labels& labels) {
    const auto mismatch = labels.check({directory_.get(), name_, entry_.path}, node().type, physical_);
    if (!mismatch) return;
    result_.label_differs = true;
    note("label", "SELinux label mismatch for " + subject(), mismatch->expected, mismatch->found);
  }

  const fsops::Root& root_;
  const std::string& physical_;
  const Entry& entry_;
  const fsops::Fd& directory_;
  std::string name_;
  Comparison result_;
};

}  // namespace

std::string numeric_owner(const fsops::Metadata& metadata) {
  return std::to_string(metadata.uid) + ":" + std::to_string(metadata.gid);
}

std::string_view to_string(Finding::Severity severity) {
  constexpr std::array names{"degrade", "strict", "warn", "repair"};
  return names.at(static_cast<std::size_t>(severity));
}

const fsops::Fd& LastDirectory::open(const fsops::Root& root, std::string physical) {
  if (physical != physical_) {
    fd_ = root.open_physical_directory(physical);
    physical_ = std::move(physical);
  }
  return fd_;
}

Comparison compare(const fsops::Root& root, const std::string& physical, const Entry& entry,
                   const fsops::Labels* labels, LastDirectory* last) {
  LastDirectory own;
  return Comparer(root, physical, entry, last != nullptr ? *last : own).run(labels);
}

}  // namespace mcd::plan
