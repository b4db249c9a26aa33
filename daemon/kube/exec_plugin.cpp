#include "daemon/kube/exec_plugin.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "daemon/kube/json.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"
#include "rendering/encoding.hpp"

namespace mcd::kube {
namespace {

using nlohmann::json;
using Words = std::vector<std::string>;

std::string exec_info(const json& exec, const Credentials& credentials, bool is_interactive) {
  json info = {{"apiVersion", text_at(exec, {"apiVersion"})}, {"kind", "ExecCredential"}};
  info["spec"]["interactive"] = is_interactive;
  if (flag_at(exec, {"provideClusterInfo"})) {
    info["spec"]["cluster"] = {{"server", credentials.server},
                               {"tls-server-name", credentials.tls_server_name},
                               {"proxy-url", credentials.proxy_url},
                               {"certificate-authority-data", rendering::encode_base64(credentials.authority)}};
  }
  return serialized(info);
}

Words environment_for(const json& exec, const std::string& info) {
  std::map<std::string, std::string> added{{"KUBERNETES_EXEC_INFO", info}};
  for (const auto* item : items_at(exec, {"env"})) added.emplace(text_at(*item, {"name"}), text_at(*item, {"value"}));
  Words environment;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    if (!added.contains(std::string(*inherited, std::strcspn(*inherited, "=")))) environment.emplace_back(*inherited);
  }
  for (const auto& [name, value] : added) environment.push_back(fmt::format("{}={}", name, value));
  return environment;
}

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (auto& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Not runtime::run, which takes the terminal and the caller's PATH away. Returns the status, as waitpid gives it.
int run_in_terminal(Words argv, Words environment, bool is_interactive, int output) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (!is_interactive) ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t pid = 0;
  const int cause = ::posix_spawnp(&pid, argv[0].c_str(), &actions, nullptr, pointers_to(argv).data(),
                                   pointers_to(environment).data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (cause != 0) fsops::fail("run", argv[0], cause);
  int status = 0;
  fsops::must("wait for", argv[0], [&] { return ::waitpid(pid, &status, 0); });
  return status;
}

std::string plugin_output(const KubeconfigEntry& user, const json& exec, const Credentials& credentials) {
  const std::string command = text_at(exec, {"command"});
  if (command.empty()) throw fsops::Error("command: is required");
  Words argv{command.find('/') == std::string::npos ? command : user.beside(command)};
  for (const auto* argument : items_at(exec, {"args"})) argv.push_back(text_at(*argument, {}));

  const std::string mode = text_at(exec, {"interactiveMode"});
  const bool is_interactive = mode != "Never" && ::isatty(STDIN_FILENO) == 1;
  if (mode == "Always" && !is_interactive) throw fsops::Error("interactiveMode: is Always, and there is no terminal");

  constexpr auto name = "the plugin's output";
  const fsops::Fd output(fsops::must("create", name, [] { return ::memfd_create("credentials", MFD_CLOEXEC); }));
  const auto environment = environment_for(exec, exec_info(exec, credentials, is_interactive));
  const int status = run_in_terminal(argv, environment, is_interactive, output.get());
  if (status != 0) {
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    throw fsops::Error(fmt::format("{} failed with status {}", argv[0], code));
  }
  ::lseek(output.get(), 0, SEEK_SET);
  return fsops::read_all(output.get(), name, std::size_t{4} << 20);
}

}  // namespace

void run_exec_plugin(const KubeconfigEntry& user, Credentials& credentials) {
  const json& exec = value_at(user.fields(), {"exec"});
  json answer;
  try {
    answer = json::parse(plugin_output(user, exec, credentials), nullptr, false);
  } catch (const fsops::Error& error) {
    const std::string hint = error.code() == ENOENT ? text_at(exec, {"installHint"}) : "";
    refuse_credentials(user.path(), fmt::format("exec: {}{}{}", error.what(), hint.empty() ? "" : "; ", hint));
  }
  credentials.token = checked_token(text_at(answer, {"status", "token"}), user.path());
  credentials.certificate = text_at(answer, {"status", "clientCertificateData"});
  credentials.key = text_at(answer, {"status", "clientKeyData"});
  if (credentials.certificate.empty() != credentials.key.empty() || (credentials.token + credentials.key).empty()) {
    refuse_credentials(user.path(), "exec: the program printed no ExecCredential with a token or a client certificate");
  }
}

}  // namespace mcd::kube
