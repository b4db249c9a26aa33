#include "daemon/sources/local/tools.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <boost/filesystem/directory.hpp>
#include <boost/filesystem/operations.hpp>
#include <cstdlib>

#include "daemon/runtime/text.hpp"
#include "fsops/durable.hpp"
#include "fsops/error.hpp"

namespace mcd::local {
namespace {

namespace fs = boost::filesystem;

std::string callers_path() {
  const char* path = std::getenv("PATH");
  return path != nullptr ? path : "";
}

}  // namespace

std::optional<std::string> find_tool(const std::string& name) {
  for (const auto& folder : text::split(callers_path(), ':')) {
    // A relative folder would be one of the repository's, which may be anyone's.
    const auto program = fmt::format("{}/{}", folder, name);
    if (folder.starts_with('/') && ::access(program.c_str(), X_OK) == 0) return program;
  }
  return std::nullopt;
}

runtime::Outcome run_tool(std::vector<std::string> argv, std::vector<std::string> environment, std::string input) {
  environment.push_back("PATH=" + callers_path());
  return runtime::run(fsops::Root("/"), {.argv = std::move(argv),
                                         .environment = std::move(environment),
                                         .input = std::move(input),
                                         .timeout = std::chrono::minutes(10)});
}

ScratchFolder::ScratchFolder() : path_((fs::canonical(fs::temp_directory_path()) / "mcd-agent-XXXXXX").string()) {
  if (::mkdtemp(path_.data()) == nullptr) fsops::fail("make", path_);
}

ScratchFolder::~ScratchFolder() {
  boost::system::error_code ignored;
  fs::remove_all(path_, ignored);
}

void ScratchFolder::write(const std::string& name, const std::string& text) const {
  const fs::path file = fs::path(path_) / name;
  fs::create_directories(file.parent_path());
  const fsops::Root root(path_);
  const auto directory = root.open_physical_directory(root.resolve("/" + fs::path(name).parent_path().string()));
  fsops::create_file({directory.get(), file.filename().string(), file.string()}, text, fsops::owned_by_us(0644));
}

runtime::Outcome kustomize(const std::string& folder, const std::string& shown) {
  for (const auto& [name, verb] :
       {std::pair("kustomize", "build"), std::pair("kubectl", "kustomize"), std::pair("oc", "kustomize")}) {
    if (const auto program = find_tool(name)) return run_tool({*program, verb, folder}, {"GIT_TERMINAL_PROMPT=0"});
  }
  throw std::runtime_error(text::printable(shown) +
                           " is a kustomization, and none of kustomize, kubectl and oc is on the PATH");
}

}  // namespace mcd::local
