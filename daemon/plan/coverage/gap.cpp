#include "daemon/plan/coverage/gap.hpp"

#include <fmt/core.h>

#include <array>

namespace mcd::plan {

ReasonText text_of(Gap::Reason reason) {
  constexpr std::array<ReasonText, static_cast<std::size_t>(Gap::Reason::unrevoked) + 1> texts{{
      {"not-collected", "the copy does not have the path"},
      {"truncated", "the copy has only the end of the file"},
      {"unreadable", "it cannot be read"},
      {"hard-link", "a copy does not keep hard links"},
      {"ignored", "the drift policy allows any change, or the certificate is rotated"},
      {"no-ostree", "this root has no ostree deployment"},
      {"no-kernel", "no running kernel says whether FIPS mode is on"},
      {"no-extensions", "only RHCOS and SCOS have kernel types and extensions"},
      {"provisioning", "only Ignition can set it up, when it provisions a machine"},
      {"no-account", "this root has no core user, or lacks an account file such as /etc/shadow"},
      {"foreign-account", "the agent deletes only the accounts that it made"},
      {"no-unit", "the unit file does not exist"},
      {"pending-reboot", "the new OS has not booted yet"},
      {"in-a-copy", "a copy cannot show that"},
      {"flawed", "the config's entry has a flaw"},
      {"scrubbed", "lines were scrubbed from the copy"},
      {"narrower-mode", "the mode only lacks bits that unpacking can drop"},
      {"redacted", "the content is redacted"},
      {"redacted-other-length", "the content is redacted, though its encoded length changed, so it probably did too"},
      {"remote", "the source is remote, and this command fetches nothing"},
      {"unknown-owner", "the node does not know the owner's name"},
      {"allowed", "the drift policy allows the difference, or the certificate is rotated"},
      {"from-image", "a newer OS image made the change"},
      {"outlasts-config", "the cluster may still need the file, although it leaves the config"},
      {"unrevoked", "an SSH key that leaves the config may still be in it, and it cannot be rewritten safely"},
  }};
  return texts.at(static_cast<std::size_t>(reason));
}

std::string describe_unapplied(const Gap& gap) {
  return fmt::format("{} is not applied, because {}", gap.subject(), text_of(gap.reason).explanation);
}

}  // namespace mcd::plan
