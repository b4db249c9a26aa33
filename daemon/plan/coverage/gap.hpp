#pragma once

#include <string>

namespace mcd::plan {

// A part of a config that a command did not carry out or compare. It travels with the result, so that no finding is
// never mistaken for no difference.
struct Gap {
  enum class Reason {
    // Nothing is known of it.
    not_collected,
    truncated,
    unreadable,
    hard_link,
    ignored,
    no_ostree,
    no_kernel,
    no_extensions,
    provisioning,
    no_account,
    foreign_account,
    no_unit,
    pending_reboot,
    in_a_copy,
    flawed,
    // The rest of the path was compared.
    scrubbed,
    narrower_mode,
    redacted,
    other_length,  // Of two configs' redacted files.
    remote,
    unknown_owner,
    // It was compared, and an update leaves it different.
    allowed,
    from_image,
    outlasts_config,
    unrevoked,
  };
  std::string path;  // As the config spells it. Empty for a field.
  Reason reason = Reason::not_collected;
  std::string field;  // Named as `diff` names it.

  const std::string& subject() const { return path.empty() ? field : path; }
};

struct ReasonText {
  const char* name;         // For JSON.
  const char* explanation;  // Follows "because".
};

ReasonText text_of(Gap::Reason reason);

// Whether no part of it was compared.
inline bool leaves_nothing(Gap::Reason reason) { return reason <= Gap::Reason::flawed; }
inline bool is_only_of_updates(Gap::Reason reason) { return reason >= Gap::Reason::allowed; }
// What the drift policy and the rotation of certificates leave out is part of what a config means on a node.
inline bool is_routine(const Gap& gap) {
  return gap.reason == Gap::Reason::ignored || gap.reason == Gap::Reason::allowed;
}

// "kernelArguments is not applied, because ..."
std::string describe_unapplied(const Gap& gap);

}  // namespace mcd::plan
