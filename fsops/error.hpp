#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mcd::fsops {

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int code = 0) : std::runtime_error(message), code_(code) {}
  // The errno behind the failure, or 0.
  int code() const { return code_; }

 private:
  int code_;
};

// Throws "cannot <operation> <path>: <cause>".
[[noreturn]] void fail(std::string_view operation, std::string_view path, int code = errno);

// Repeats a system call that a signal interrupted.
template <typename Call>
auto retry(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

// Runs a system call, and throws when it fails.
template <typename Call>
auto must(std::string_view operation, std::string_view path, Call call) {
  auto result = retry(call);
  if (result < 0) fail(operation, path);
  return result;
}

}  // namespace mcd::fsops
