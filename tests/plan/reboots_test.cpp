#include "daemon/plan/reboots.hpp"

#include "daemon/os/next_boot.hpp"
#include "daemon/plan/settings.hpp"
#include "tests/support/catch.hpp"

namespace mcd::plan {
namespace {

using Subject = rendering::Change::Subject;

RebootChoice allowing(const std::string& methods) {
  return parse_settings("[reboot]\nmethods = " + methods, "config.toml").reboot;
}

std::string reboot_for(const rendering::Change& change, const rendering::MachineConfig& from = {},
                       const rendering::MachineConfig& to = {}) {
  return describe(enough_for(allowing("['soft', 'kexec', 'full']"), {change}, from, to));
}

TEST_CASE("the methods come in the administrator's order, and a full reboot ends them") {
  CHECK_FALSE(Settings().reboot.was_open());
  CHECK_FALSE(allowing("['full', 'soft']").was_open());
  CHECK(allowing("['kexec', 'soft']").first() == RebootMethod::kexec);
  CHECK_THROWS_WITH(allowing("['fast']"), Catch::Contains("line 2: methods must be"));
  CHECK_THROWS_WITH(allowing("'soft'"), Catch::Contains("line 2: methods must be"));
  auto choice = allowing("['soft']");
  choice.rule_out(RebootMethod::soft, "why");
  CHECK(describe(choice) == "a full reboot; no soft reboot, as why");
}

TEST_CASE("a file needs the reboot that has it read afresh") {
  const auto [path, before, after, reboot] = GENERATE(table<const char*, const char*, const char*, const char*>({
      {"/etc/kubernetes/kubelet.conf", "a", "b", "a soft reboot"},
      {"/etc/chrony.conf", "# mount a, ip b", "", "a soft reboot"},
      {"/etc/modprobe.d/a.conf", "", "options a b=1",
       "a kexec; no soft reboot, as /etc/modprobe.d/a.conf bears on kernel"},
      {"/etc/modules-load.d/a.conf", "a", "", "a kexec"},
      {"/etc/udev/rules.d/99-a.rules", "", "a", "a kexec"},
      {"/etc/selinux/config", "a", "b", "a kexec"},
      {"/etc/NetworkManager/system-connections/bond0", "a", "", "a kexec"},
      {"/etc/fstab", "a", "b", "a kexec"},
      {"/etc/systemd/system/var-a.mount.d/a.conf", "a", "b", "a kexec"},
      {"/etc/sysctl.d/a.conf", "vm.a = 1", "vm/a=2\n# vm.c = 1\nvm.b = 1", "a soft reboot"},
      {"/etc/sysctl.d/a.conf", "vm.a = 1\nvm.b = 1", "vm.a = 1\n#vm.b = 1",
       "a kexec; no soft reboot, as /etc/sysctl.d/a.conf no longer sets vm.b"},
      {"/etc/sysctl.conf", "kernel.modules_disabled = 1", "kernel.modules_disabled = 0", "a kexec"},
      {"/usr/local/bin/a", "#!/bin/sh\necho description; tcpdump -h", "#!/bin/sh\nmodprobe a", "a soft reboot"},
      {"/usr/local/bin/a", "#!/bin/sh\n/usr/sbin/ip link add a", "#!/bin/sh\n",
       "a kexec; no soft reboot, as /usr/local/bin/a has used ip"},
      {"/usr/local/bin/a", "#!/bin/sh\necho 1 >/sys/a", "", "a kexec"},
      {"/usr/local/bin/a", "#!/bin/sh\necho 1 >/proc/irq/9/smp_affinity", "", "a kexec"},
      {"/etc/sysctl.d/a.conf", "", "net.core.default_qdisc = fq", "a kexec"},
      {"/usr/local/bin/a", "", "#!/bin/sh\nmlxconfig set a", "a full reboot"},
      {"/usr/local/bin/a", "", "#!/bin/sh\nBIND=/usr/bin/clevis\n$BIND luks", "a full reboot"},
      {"/usr/local/bin/a", "#!/bin/sh\nIP=\"/usr/sbin/ip\"\n$IP link add a", "", "a kexec"},
      {"/usr/local/bin/a", "#!/bin/sh\n/usr/bin/ipcalc a", "", "a soft reboot"},
      {"/etc/systemd/system/ovs-vswitchd.service.d/a.conf", "", "a", "a kexec"},
      {"/etc/ipsec.d/a.conf", "a", "", "a kexec"},
      {"/etc/image-cache.conf", "a", "b", "a soft reboot"},
      {"/boot/grub2/user.cfg", "", "a",
       "a full reboot; no soft reboot, as /boot/grub2/user.cfg is for the boot loader"},
  }));
  CHECK_THAT(reboot_for({Subject::path, path}, {.files = {{path, before}}}, {.files = {{path, after}}}),
             Catch::StartsWith(reboot));
}

TEST_CASE("so does a unit, a setting, and a file that no config had") {
  const rendering::MachineConfig tuning{.files = {{"/usr/local/bin/tune", "#!/bin/sh\nsysctl -w a=1"}},
                                        .units = {{.name = "a.service", .contents = "ExecStart=/usr/local/bin/tune"}}};
  CHECK(reboot_for({Subject::unit, "a.service"}, {}, tuning) == "a soft reboot");
  CHECK(reboot_for({Subject::unit, "a.service"}, tuning, {}).starts_with("a kexec"));
  for (const char* unit : {"multipathd.service", "nftables.service", "systemd-modules-load.service"})
    CHECK(reboot_for({Subject::unit, unit}).starts_with("a kexec"));
  CHECK(reboot_for({Subject::unit, "a.swap"}).starts_with("a kexec"));
  CHECK(reboot_for({Subject::path, "/etc/sysctl.d/50-default.conf", "vm.a = 1", ""}).starts_with("a kexec"));
  CHECK(reboot_for({Subject::os, "osImageURL"}) == "a soft reboot");
  CHECK(reboot_for({Subject::os, "kernelArguments"}) == "a kexec; no soft reboot, as kernelArguments changes");
  CHECK(reboot_for({Subject::os, "/run/machine-config-daemon-force"}).starts_with("a full reboot"));
}

TEST_CASE("a kexec passes what GRUB would") {
  os::NextBoot next{.options = R"(rw $ignition_firstboot ostree=/ostree/boot.0/a note="a b")",
                    .kernel = "/ostree/b/vmlinuz"};
  CHECK_FALSE(os::obstacle_to_kexec(next));
  CHECK(os::command_line_for(next, "rw") == R"(rw ostree=/ostree/boot.0/a note="a b")");
  CHECK(os::command_line_for(next, "BOOT_IMAGE=(hd0,gpt3)/ostree/a/vmlinuz rw")
            .starts_with("BOOT_IMAGE=(hd0,gpt3)/ostree/b/vmlinuz rw "));
  next.options += " $tuned_params";
  CHECK(os::obstacle_to_kexec(next));
}

}  // namespace
}  // namespace mcd::plan
