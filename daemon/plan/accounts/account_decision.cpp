#include "daemon/plan/accounts/account_decision.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/runtime/text.hpp"

namespace mcd::plan {

void AccountDecision::note(const std::string& path, std::string difference, bool is_password) {
  auto& edit = edits[path];
  edit.differences.push_back(std::move(difference));
  edit.is_only_passwords = edit.is_only_passwords && is_password;
}

void AccountDecision::object(const AccountFiles::Kind& kind, const std::string& name, const std::string& field,
                             std::string cause, Gap::Reason reason) {
  AccountObstacle obstacle{account_field_name(kind, name, field), std::move(cause), reason};
  if (std::ranges::count(obstacles, obstacle) == 0) obstacles.push_back(std::move(obstacle));
}

AccountDecision decide_accounts(AccountFiles files, const AccountRequest& request) {
  AccountDecision decision{std::move(files), request.record};
  if (!request.is_core_only) make_and_delete_accounts(request, decision);
  settle_account_fields(request, decision);
  return decision;
}

bool fits_account_field(const std::string& value) {
  return std::ranges::none_of(value, [](unsigned char letter) { return letter == ':' || letter < ' '; });
}

std::string account_field_name(const AccountFiles::Kind& kind, const std::string& name, const std::string& field) {
  return text::printable(fmt::format("passwd.{}s.{}{}{}", kind.noun, name, field.empty() ? "" : ".", field));
}

}  // namespace mcd::plan
