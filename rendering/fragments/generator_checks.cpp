#include "rendering/fragments/generator_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "rendering/field.hpp"
#include "rendering/fragments/generators.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::contains;
using rendering::Field;

void check_choice(const Field& field, std::string_view choices) {
  if (!field.text().empty() && !rendering::has_word(choices, field.text()))
    field.fail(fmt::format("must be one of: {}", choices));
}

void check_kubelet_config(const Field& spec) {
  const Field settings = spec["kubeletConfig"];
  const auto is_set = [](const Field& field) { return !field.value().text.empty() || !field.value().items.empty(); };
  for (const char* key : {"cgroupDriver", "clusterDNS", "clusterDomain", "featureGates", "staticPodPath"}) {
    if (is_set(settings[key])) settings[key].fail("may not be set in a KubeletConfig");
  }
  if (spec["autoSizingReserved"].value().is_true() && is_set(settings["systemReserved"]))
    settings["systemReserved"].fail("may not be set together with autoSizingReserved");
  const auto level = spec["logLevel"].integer().value_or(0);
  if (level < 0 || level > 10) spec["logLevel"].fail("must be from 0 to 10");
}

void check_runtime_config(const Field& settings) {
  const auto pids = settings["pidsLimit"].integer().value_or(0);
  if (pids != 0 && pids < 20) settings["pidsLimit"].fail("must be 0, or at least 20");
  check_choice(settings["logLevel"], "fatal panic error warn info debug trace");
  check_choice(settings["defaultRuntime"], "crun runc");
}

void check_scope(const Field& scope) {
  const std::string& text = scope.text();
  if (contains(text, "://")) scope.fail("must have no scheme, such as https://");
  if (contains(text, "*") && (!text.starts_with("*.") || text.find_first_of("/@:*", 2) != std::string::npos))
    scope.fail("may have a wildcard only as in *.example.com");
}

void check_repository(const Field& name) {
  const std::string& text = name.text();
  if (text.ends_with('/') || text.find_first_of(":@", text.find('/')) != std::string::npos)
    name.fail("must be a registry or a repository, with no tag, no digest and no slash at its end");
}

void check_mirrors(const Field& spec, std::string_view list) {
  // The API server would drop the field, and with it the mirrors.
  for (const Value& member : spec.value().items) {
    if (member.key != list) spec.child(member).fail(fmt::format("is no field of this kind, which has {}", list));
  }
  spec[list].each([&](const Field& entry) {
    const auto check = [&](const Field& name) {
      check_scope(name);
      // The older kind's schema takes any text.
      if (list != "repositoryDigestMirrors") check_repository(name);
    };
    check(entry["source"]);
    entry["mirrors"].each(check);
    check_choice(entry["mirrorSourcePolicy"], "AllowContactingSource NeverContactSource");
  });
}

void check_registry_sources(const Field& sources) {
  for (const char* list : {"allowedRegistries", "blockedRegistries", "insecureRegistries"})
    sources[list].each(check_scope);
  const auto allowed = sources["allowedRegistries"].texts();
  // The controller lets the release's own repository through.
  const bool may_be_the_release = allowed.size() == 1 && contains(allowed[0], "/");
  if (!allowed.empty() && !may_be_the_release && sources["blockedRegistries"].size() > 0)
    sources["blockedRegistries"].fail("may not be set together with allowedRegistries");
}

void check_generator(const Field& object) {
  const std::string& kind = object["kind"].text();
  const Field spec = object["spec"];
  if (kind == "KubeletConfig") check_kubelet_config(spec);
  if (kind == "ContainerRuntimeConfig") check_runtime_config(spec["containerRuntimeConfig"]);
  if (kind == "Image") check_registry_sources(spec["registrySources"]);
  if (const auto list = list_of_mirrors(kind); !list.empty()) check_mirrors(spec, list);
}

}  // namespace

void check_generators(Inputs& inputs, const Inputs& before) {
  std::set<std::string> known;
  for (const Generator& each : before.generators) known.insert(json_text_of(each.object));
  for (const Generator& each : inputs.generators) {
    const auto text = json_text_of(each.object);
    // A generator of policies may yet replace a value such as $mirrors.
    if (known.contains(text) || contains(text, "\"$")) continue;
    Value object = each.object;
    const rendering::Origin origin{.file = each.file};
    adopt(object, origin);
    try {
      check_generator(Field(object, inputs.problems));
    } catch (const rendering::FieldError& error) {
      inputs.problems.add(Rule::controller, each.file, error.diagnostic.line, error.diagnostic.message());
    }
  }
}

}  // namespace mcd::fragments
