#pragma once

#include <string_view>

// Logs go to standard error, one line each, with control characters escaped.
namespace mcd::log {

enum class Style { command, service };  // A service's lines carry the time.

void configure(Style style, bool verbose);

void debug(std::string_view message);
void info(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);

}  // namespace mcd::log
