#include "daemon/plan/writers/last_write.hpp"

#include <fmt/core.h>

#include <array>
#include <vector>

#include "daemon/runtime/text.hpp"

namespace mcd::plan {
namespace {

// A process chooses its own names, so they must not be able to end the note or to pass for another part of it. Nor
// may a name such as "token=" or "--token " make the scrubber withhold what follows.
std::string inert(std::string_view name, std::size_t limit) {
  constexpr std::string_view punctuation = "\"`,;()[]=:";
  std::string result;
  for (const char letter : text::printable(name)) {
    const bool is_plain = punctuation.find(letter) == std::string_view::npos;
    result += is_plain ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<int>(letter));
  }
  if (result.ends_with(' ')) result.replace(result.size() - 1, 1, "\\x20");
  return text::truncated(result, limit);
}

std::string name_or_id(const Writer::User& user) {
  return user.name.empty() ? std::to_string(user.id) : inert(user.name, 32);
}

std::string writer_in_words(const Writer& writer) {
  std::vector<std::string> details;
  if (!writer.unit.empty()) details.push_back("unit " + inert(writer.unit, 90));
  if (writer.user) details.push_back("user " + name_or_id(*writer.user));
  if (writer.login) details.push_back("logged in as " + name_or_id(*writer.login));
  details.push_back(fmt::format("process {}", writer.pid));
  if (!writer.executable.empty()) details.push_back(fmt::format("running \"{}\"", inert(writer.executable, 80)));
  return fmt::format("\"{}\" ({})", inert(writer.program, 64), text::joined(details, ", "));
}

}  // namespace

std::string timestamp(WallTime time) {
  return text::timestamp(std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count());
}

std::string describe(const LastWrite& change) {
  constexpr std::array causes{"no daemon saw the change", "fanotify is unavailable there",
                              "the kernel's queue of events overflowed", "it ended before it could be identified",
                              "it is outside the daemon's PID namespace"};
  const char* boot = !change.is_of_this_boot ? "" : *change.is_of_this_boot ? ", in this boot," : ", before this boot,";
  const auto when =
      fmt::format("changed at {}{}{}", change.is_upper_bound ? "or before " : "", timestamp(change.time), boot);
  if (change.writer) return fmt::format("{} by {}", when, writer_in_words(*change.writer));
  const auto& earlier = change.earlier;
  return fmt::format(
      "{} by an unknown writer ({}){}", when, causes.at(static_cast<std::size_t>(change.unknown)),
      earlier ? fmt::format(", and earlier at {} by {}", timestamp(earlier->time), writer_in_words(earlier->writer))
              : "");
}

std::string change_note(const std::optional<LastWrite>& change, std::size_t limit) {
  return change ? fmt::format(" [{}]", text::truncated(describe(*change), limit - 3)) : "";
}

}  // namespace mcd::plan
