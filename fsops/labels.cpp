#include "fsops/labels.hpp"

#include <selinux/label.h>
#include <selinux/selinux.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <cstring>
#include <sstream>

#include "fsops/error.hpp"

namespace mcd::fsops {
namespace {

// Empty when SELinux is off.
std::string policy_name(const Root& root) {
  const auto config = root.read("/etc/selinux/config");
  if (!config) return {};
  std::string name = "targeted";
  std::istringstream lines(*config);
  for (std::string line; std::getline(lines, line);) {
    std::erase_if(line, [](char c) { return c == ' ' || c == '\t' || c == '"' || c == '\r'; });
    if (line == "SELINUX=disabled") return {};
    if (line.starts_with("SELINUXTYPE=")) name = line.substr(line.find('=') + 1);
  }
  return name;
}

int file_type_bits(Type type) {
  if (type == Type::directory) return S_IFDIR;
  return type == Type::link ? S_IFLNK : S_IFREG;
}

}  // namespace

Labels::Labels(const Root& root) : handle_(nullptr, selabel_close) {
  const auto policy = policy_name(root);
  const auto contexts = "/etc/selinux/" + policy + "/contexts/files/file_contexts";
  if (policy.empty() || !root.exists(contexts)) return;
  const auto outside = root.outside_path(contexts);
  const selinux_opt option{SELABEL_OPT_PATH, outside.c_str()};
  handle_.reset(selabel_open(SELABEL_CTX_FILE, &option, 1));
  if (!handle_) fail("load the SELinux file contexts", contexts);
}

void Labels::apply(const Place& place, const std::string& final_path) const {
  if (!handle_) return;
  char* found = nullptr;
  if (selabel_lookup_raw(handle_.get(), &found, final_path.c_str(), file_type_bits(place.inspect().type)) < 0) {
    if (errno == ENOENT) return;  // The policy says <<none>>.
    fail("find the SELinux label of", final_path);
  }
  const std::unique_ptr<char, void (*)(char*)> label(found, freecon);
  const auto set = [&] {
    return ::lsetxattr(place.proc_path().c_str(), "security.selinux", found, std::strlen(found) + 1, 0);
  };
  if (retry(set) < 0 && errno != ENOTSUP) fail("set the SELinux label of", final_path);
}

}  // namespace mcd::fsops
