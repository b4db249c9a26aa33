#include "daemon/doctor/logs.hpp"

#include <algorithm>
#include <functional>

#include "daemon/runtime/process.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"

namespace mcd::doctor {
namespace {

constexpr std::size_t max_log_bytes = std::size_t{1} << 20;
constexpr std::size_t max_pod_logs = 4;

struct BundledJournal {
  std::string name;
  std::vector<std::string> matches;
};

// Each has a plain name, since journalctl fails when it is given only patterns that match nothing.
std::vector<BundledJournal> bundled_journals() {
  return {{"agent", {"--unit=mcd-agent.service", "--unit=mcd-agent-*", "--unit=machine-config-daemon*"}},
          {"milestones", {"--identifier=mcd-agent"}},
          {"ostree", {"--unit=rpm-ostreed.service", "--unit=ostree-*"}},
          {"kubelet", {"--unit=kubelet.service"}},
          {"crio", {"--unit=crio.service"}}};
}

std::string read_journal(const fsops::Root& root, const std::vector<std::string>& matches) {
  runtime::Command command{
      .argv = {"journalctl", "--no-pager", "--quiet", "--utc", "--output=short-iso", "--lines=2000"},
      .timeout = std::chrono::seconds(30)};
  command.argv.insert(command.argv.end(), matches.begin(), matches.end());
  return runtime::run_checked(root, command);
}

// Newest first.
std::vector<std::string> find_pod_logs(const fsops::Root& root) {
  const std::string pods = "/var/log/pods";
  std::vector<std::pair<std::int64_t, std::string>> found;
  for (const auto& pod : root.list(pods)) {
    if (pod.find("_mcd-agent-") == std::string::npos && pod.find("_machine-config-daemon-") == std::string::npos)
      continue;
    for (const char* container : {"mcd-agent", "machine-config-daemon"}) {
      const auto directory = fsops::join(fsops::join(pods, pod), container);
      for (const auto& name : root.list(directory)) {
        const auto path = fsops::join(directory, name);
        if (name.ends_with(".log")) found.emplace_back(root.inspect(path).modified_ns, path);
      }
    }
  }
  std::sort(found.rbegin(), found.rend());
  std::vector<std::string> paths;
  for (std::size_t i = 0; i < found.size() && i < max_pod_logs; ++i) paths.push_back(found[i].second);
  return paths;
}

// Whole lines only: the rest of a cut one could be a secret that is no longer recognised.
std::string end_of(const std::string& log) {
  if (log.size() <= max_log_bytes) return log;
  return log.substr(std::min(log.find('\n', log.size() - max_log_bytes), log.size() - 1) + 1);
}

}  // namespace

std::vector<Member> collect_logs(const fsops::Root& root, const secrets::Scrubber& scrubber) {
  std::vector<Member> logs;
  const auto add = [&](const std::string& name, const std::function<std::string()>& read) {
    std::string log;
    try {
      log = read();
    } catch (const std::runtime_error& error) {
      log = "not collected: " + std::string(error.what());
    }
    logs.push_back({"logs/" + name + ".log"});
    for (const auto& line : text::split(scrubber.scrubbed(end_of(log)), '\n')) {
      logs.back().content += text::printable(line) + "\n";
    }
  };
  for (const auto& journal : bundled_journals()) add(journal.name, [&] { return read_journal(root, journal.matches); });
  std::vector<std::string> pod_logs;
  add("pods", [&] { return text::joined(pod_logs = find_pod_logs(root), "\n"); });
  for (std::size_t i = 0; i < pod_logs.size(); ++i) {
    add("pod-" + std::to_string(i + 1), [&] { return end_of(root.read(pod_logs[i]).value_or("")); });
  }
  return logs;
}

std::vector<Member> absent_logs(const std::string& reason) {
  const auto line = "not collected: " + reason + "\n";
  std::vector<Member> logs{{"logs/pods.log", line}};
  for (const auto& journal : bundled_journals()) logs.push_back({"logs/" + journal.name + ".log", line});
  return logs;
}

}  // namespace mcd::doctor
