#pragma once

#include <string>

#include "fsops/root.hpp"

namespace mcd::os {

// A root's os-release. All is empty when it has none.
struct Release {
  std::string id;
  std::string version_id;
  std::string variant_id;
  // Of the distribution underneath: RHEL_VERSION, since RHCOS long put OpenShift's in VERSION_ID; else VERSION_ID.
  int base_major = 0;
  int base_minor = 0;

  bool is_coreos() const { return variant_id == "coreos" || is_enterprise_coreos(); }
  // RHCOS or SCOS, which alone have kernel types and extensions.
  bool is_enterprise_coreos() const {
    return id == "rhcos" || id == "scos" || (variant_id == "coreos" && (id == "rhel" || id == "centos"));
  }
};

Release read_release(const fsops::Root& root);

}  // namespace mcd::os
