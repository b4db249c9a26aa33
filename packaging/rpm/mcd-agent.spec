# A compiler that the project has not seen may warn of new things.
%bcond_with werror
# Only configures the tests, so that they can be run on this very build afterwards.
%bcond_with tests

# Each library is compiled as one unit already.
%global _lto_cflags %{nil}

Name:           mcd-agent
Version:        0.3.0
Release:        1%{?dist}
Summary:        Node agent that validates and applies OpenShift machine configuration

# Compiled in: Boost is BSL-1.0; protozero is BSD-2-Clause; CLI11 is BSD-3-Clause; fmt, nlohmann/json, spdlog and toml++ are MIT.
License:        Apache-2.0 AND BSD-2-Clause AND BSD-3-Clause AND BSL-1.0 AND MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc-c++ >= 11
BuildRequires:  meson >= 0.63
BuildRequires:  systemd-rpm-macros
BuildRequires:  pkgconfig(libcrypto)
BuildRequires:  pkgconfig(libcurl) >= 7.76
BuildRequires:  pkgconfig(libselinux)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(ostree-1) >= 2020.7
BuildRequires:  pkgconfig(yaml-0.1)
BuildRequires:  pkgconfig(zlib)
# Compiled in, since CoreOS has none of these libraries. On EL9 they come from CRB and EPEL.
BuildRequires:  boost-devel
BuildRequires:  boost-static
BuildRequires:  cli11-devel
BuildRequires:  fmt-devel
BuildRequires:  json-devel
BuildRequires:  protozero-devel
BuildRequires:  spdlog-devel
BuildRequires:  tomlplusplus-devel
# Loaded on first use, so rpm does not find it.
Requires:       libcurl.so.4()(64bit)
%{?systemd_ordering}

%description
mcd-agent compares a node with a MachineConfig, and applies one as a single
transaction that survives a crash or a power cut. It runs by hand, in OS image
builds, or as a replacement for OpenShift's machine-config-daemon.

%prep
%autosetup

%build
%meson -Dtests=%{?with_tests:true}%{!?with_tests:false} -Dunity=on -Dunity_size=1000 -Dwerror=%{?with_werror:true}%{!?with_werror:false}
%meson_build

%install
%meson_install

%check
# The test suite needs root and namespaces. This much runs in any build root.
agent=%{buildroot}%{_bindir}/%{name}
test "$($agent --version)" = "%{name} %{version}"
status=0
empty=$(mktemp -d)
findings=$($agent --once --root $empty --config tests/demo/second.yaml) || status=$?
rmdir $empty
test $status = 1
echo "$findings" | grep /etc/chrony.conf

# The recovery unit is static, and is never stopped or restarted: kubelet and CRI-O would be too.
%post
%systemd_post %{name}.service %{name}-firstboot.service %{name}-validate.service

%preun
%systemd_preun %{name}.service %{name}-firstboot.service %{name}-validate.service

%postun
%systemd_postun_with_restart %{name}.service

%files
%license LICENSE
%doc CHANGELOG.md docs
%{_bindir}/%{name}
%{_bindir}/kubectl-mcd
%{_libexecdir}/%{name}/
%{_unitdir}/%{name}.service
%{_unitdir}/%{name}-firstboot.service
%{_unitdir}/%{name}-recover.service
%{_unitdir}/%{name}-validate.service
%{_unitdir}/sysinit.target.wants/%{name}-recover.service
%{_unitdir}/crio.service.d/
%{_unitdir}/kubelet.service.d/
%{_tmpfilesdir}/%{name}.conf
%{_mandir}/man8/kubectl-mcd.8*
%{_mandir}/man8/%{name}.8*
%{_datadir}/%{name}/
%dir %{_datadir}/bash-completion
%dir %{_datadir}/bash-completion/completions
%{_datadir}/bash-completion/completions/%{name}

%changelog
* Fri Jan 01 2027 The mcd-agent project - 0.3.0-1
- Read "Before you upgrade" in CHANGELOG.md first
- Watch every service of the boot in a trial
- Add maintenance windows, soft reboots and kexec
- Follow a cluster's upgrades, and say what a pool has pending
- Judge kustomize repositories with diff and lint

* Sat Dec 26 2026 The mcd-agent project - 0.2.0-1
- Put an update on trial, and roll it back if it breaks the node
- Add the render, lint, pool, log and judge commands
- Support composefs, HyperShift and pinned image sets
- Say who changed a managed path, and when

* Fri Dec 25 2026 The mcd-agent project - 0.1.0-1
- First package
