#pragma once

#include <glib.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace mcd::os::helper {

// Calls a function whose last parameter is a GError**, and throws "cannot <operation>: <cause>" when it fails.
template <typename Function, typename... Arguments>
void call(const std::string& operation, Function function, Arguments... arguments) {
  g_autoptr(GError) error = nullptr;
  if (function(arguments..., &error)) return;
  throw std::runtime_error("cannot " + operation + ": " + (error != nullptr ? error->message : "unknown error"));
}

// Ends in a null pointer, and lasts as long as `strings`.
inline std::vector<char*> string_vector(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace mcd::os::helper
