#include "daemon/os/originals.hpp"

#include <random>

#include "daemon/os/arguments.hpp"
#include "daemon/os/packages.hpp"
#include "daemon/runtime/text.hpp"
#include "tests/support/catch.hpp"

using namespace mcd::os;

namespace {

struct UpdatedNode {
  Arguments present;
  Arguments listed;
  OriginalsRecord record;

  explicit UpdatedNode(const std::string& line, const std::string& config = "")
      : present(parse_command_line(line)), listed(parse_command_line(config)) {}

  std::string update(const std::string& config, bool provisioning = false) {
    Transition transition{{.kernel_arguments = listed}, {.kernel_arguments = parse_command_line(config)}};
    transition.originals = find_originals(transition, {.kernel_arguments = present}, record.own, provisioning);
    record = record.after(transition);
    present = edit_for(transition, present).applied_to(present);
    listed = transition.to.kernel_arguments;
    auto line = mcd::text::joined(present, " ");
    CHECK_FALSE(compare_boot_entry(transition, present));
    CHECK_FALSE(compare_running_kernel(transition, line));
    return line;
  }
};

}  // namespace

TEST_CASE("the machine's own copy of an argument stays where it is") {
  UpdatedNode node("console=ttyS0 console=tty0 quiet");
  CHECK(node.update("console=ttyS0") == "console=ttyS0 console=tty0 quiet");
  CHECK(node.update("console=ttyS0 a") == "console=ttyS0 console=tty0 quiet console=ttyS0 a");
  CHECK(node.update("a") == "console=ttyS0 console=tty0 quiet a");
  CHECK(node.update("") == "console=ttyS0 console=tty0 quiet");
}

TEST_CASE("a config's pair of arguments does not take the machine's pair apart") {
  UpdatedNode node("hugepagesz=1G hugepages=4");
  CHECK(node.update("hugepagesz=2M hugepages=4") == "hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=4");
  CHECK(node.update("") == "hugepagesz=1G hugepages=4");
}

TEST_CASE("after any configs, one with no arguments leaves the machine's command line as it was") {
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    const auto some = [&] {
      Arguments arguments(random() % 5);
      for (auto& argument : arguments) argument = std::string(1, static_cast<char>('a' + random() % 4));
      return mcd::text::joined(arguments, " ");
    };
    INFO(seed);
    const auto first = some();
    UpdatedNode node(first);
    for (int step = 0; step < 4; ++step) node.update(some());
    CHECK(node.update("") == first);
  }
}

TEST_CASE("with no record, a copy is the machine's if the config does not explain it") {
  CHECK(UpdatedNode("quiet root=a quiet b", "quiet b").update("") == "quiet root=a");
  CHECK(UpdatedNode("console=ttyS0 root=a b", "console=ttyS0 b").update("") == "console=ttyS0 root=a");
  CHECK(UpdatedNode("root=a console=ttyS0 b", "console=ttyS0 b").update("") == "root=a");
}

TEST_CASE("an installer's copy of the first config's arguments leaves with the config, but for the console") {
  UpdatedNode installed("nosmt root=a console=ttyS0");
  CHECK(installed.update("nosmt console=ttyS0", true) == "nosmt root=a console=ttyS0");
  CHECK(installed.update("") == "root=a console=ttyS0");

  UpdatedNode plain("quiet root=a");
  CHECK(plain.update("quiet nosmt", true) == "quiet root=a quiet nosmt");
  CHECK(plain.update("") == "quiet root=a");
}

TEST_CASE("an argument that was removed by hand is no longer the machine's") {
  UpdatedNode node("a");
  node.update("a");
  node.update("");
  node.present.clear();
  CHECK(node.update("a") == "a");
  CHECK(node.update("").empty());
}

TEST_CASE("packages and a kernel that were layered before a config asked for them stay") {
  const mcd::rendering::OsSpec asks{.kernel_type = "realtime", .extensions = {"kerberos"}};
  const auto in_image = [](const std::string&) { return false; };
  const auto own = find_originals({{}, asks}, {.packages = {"kernel-rt-core", "libkadm5", "vim"}}, {}, false);
  CHECK(own.packages == Packages{"kernel-rt-core", "libkadm5"});

  const Packages layered{"kernel-rt-core", "libkadm5", "vim", "krb5-workstation"};
  Transition drops{asks, {}};
  CHECK(compare_packages(drops, layered, in_image).size() == 2);
  drops.originals = find_originals(drops, {.packages = layered}, own, false);
  CHECK(packages_given_up(drops, layered) == Packages{"krb5-workstation"});
  CHECK(compare_packages(drops, {"kernel-rt-core", "libkadm5", "vim"}, in_image).empty());
}
