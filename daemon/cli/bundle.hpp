#pragma once

#include <string>

#include "daemon/doctor/survey.hpp"

// The archive of `doctor --bundle`.
namespace mcd::cli {

enum class Contents {
  none,     // No diff, log or other free text.
  scrubbed  // What the commands would print, and the logs, without the secrets that are recognised.
};

// No config, backup or kept edit is ever copied whole.
std::string make_bundle(const host::Machine& machine, doctor::Survey survey, Contents contents);
// Never over an existing file, whose mode or owner could let others read it.
void write_bundle(const std::string& path, const std::string& bundle);

}  // namespace mcd::cli
