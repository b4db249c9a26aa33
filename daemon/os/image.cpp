#include "daemon/os/image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"

namespace mcd::os {
namespace {

constexpr std::string_view ostree_scheme = "ostree://";

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool take_with_remote(std::string_view& text, std::string_view prefix) {
  if (!take(text, prefix)) return false;
  text.remove_prefix(text.find(':') + 1);
  return true;
}

// Drops how the image is verified, and then how it is transported.
std::string_view pull_spec_of(std::string_view reference) {
  if (take(reference, "ostree-unverified-registry:") || take_with_remote(reference, "ostree-remote-registry:")) {
    return reference;
  }
  if (take(reference, "ostree-unverified-image:") || take(reference, "ostree-image-signed:") ||
      take_with_remote(reference, "ostree-remote-image:")) {
    for (const char* transport : {"docker://", "registry:", "containers-storage:"}) {
      if (take(reference, transport)) break;
    }
  }
  return reference;
}

// A letter, a digit or "_", and then those or `punctuation`.
bool is_name(std::string_view text, std::string_view punctuation) {
  const auto is_word = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); };
  return !text.empty() && is_word(text[0]) &&
         std::ranges::all_of(text, [&](char c) { return is_word(c) || punctuation.find(c) != std::string_view::npos; });
}

[[noreturn]] void refuse(std::string_view field, std::string_view value, std::string_view form) {
  throw rendering::Unreconcilable(fmt::format("{}: {} is not {}", field, text::quoted(value), form));
}

}  // namespace

std::string image_of(const DeploymentRecord& record) {
  if (!record.container_reference.empty()) return std::string(pull_spec_of(record.container_reference));
  if (std::string_view url = record.custom_url; take(url, "pivot://")) return std::string(url);
  return record.refspec.empty() ? "" : std::string(ostree_scheme) + record.refspec;
}

std::optional<std::string> refspec_of(std::string_view image) {
  if (!take(image, ostree_scheme)) return std::nullopt;
  return std::string(image);
}

bool is_pinned_by_digest(std::string_view pull_spec) { return pull_spec.find('@') != std::string_view::npos; }

std::string with_registry(std::string_view pull_spec) {
  if (!take(pull_spec, "docker.io/") && !take(pull_spec, "index.docker.io/")) {
    const auto slash = pull_spec.find('/');
    const auto first = pull_spec.substr(0, slash);
    const auto only_in_host = [](unsigned char c) { return c == '.' || c == ':' || std::isupper(c) != 0; };
    if (slash != std::string_view::npos && (first == "localhost" || std::ranges::any_of(first, only_in_host))) {
      return std::string(pull_spec);
    }
  }
  return fmt::format("docker.io/{}{}", pull_spec.find('/') == std::string_view::npos ? "library/" : "", pull_spec);
}

std::string full_name(std::string_view pull_spec) {
  const auto name = with_registry(pull_spec);
  return name.find_first_of(":@", name.rfind('/')) == std::string::npos ? name + ":latest" : name;
}

void check_pull_spec(std::string_view field, std::string_view pull_spec) {
  // A registry may be an IPv6 address in brackets.
  auto rest = pull_spec;
  if (take(rest, "[")) rest.remove_prefix(std::min(rest.find_first_not_of(':'), rest.size()));
  if (!is_name(rest, "-./:@+]") || pull_spec.find("://") != std::string_view::npos) {
    refuse(field, pull_spec, "a container image's pull spec");
  }
}

void check_image(std::string_view field, std::string_view image) {
  auto ref = image;
  if (!take(ref, ostree_scheme)) return check_pull_spec(field, image);
  const auto colon = ref.find(':');
  bool valid = colon == std::string_view::npos || is_name(ref.substr(0, colon), "-.");
  ref.remove_prefix(colon + 1);
  const auto components = text::split(ref, '/');
  valid = valid && !ref.empty() && !ref.ends_with('/') &&
          std::ranges::all_of(components, [](const auto& each) { return is_name(each, "-."); });
  if (!valid) refuse(field, image, "of the form ostree://[REMOTE:]REF");
}

}  // namespace mcd::os
