#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/runtime/process.hpp"

// The programs of a workstation or a CI runner, from the caller's PATH.
namespace mcd::local {

std::optional<std::string> find_tool(const std::string& name);
// `argv` begins with the program's path. It runs in /, so every path must be absolute.
runtime::Outcome run_tool(std::vector<std::string> argv, std::vector<std::string> environment = {},
                          std::string input = "");

// A new folder that goes with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  void write(const std::string& name, const std::string& text) const;

 private:
  std::string path_;
};

// What kustomize makes of a folder, with no plugins. Throws only when there is no kustomize.
runtime::Outcome kustomize(const std::string& folder, const std::string& shown);

}  // namespace mcd::local
