#include "daemon/tasks/pinned_sets.hpp"

#include "daemon/kube/json.hpp"
#include "tests/support/catch.hpp"

namespace mcd::openshift {
namespace {

PoolView pool_named(const std::string& role) {
  return {.name = role, .node_selector = {{role, "Exists"}}, .config_selector = {{"role", "In", {role}}}};
}

TEST_CASE("a node holds the sets of its pool, and in a custom pool those of worker too") {
  std::vector pools{pool_named("master"), pool_named("worker"), pool_named("infra"), pool_named("gpu")};
  const auto claim = [&](const std::vector<std::string>& roles, const std::string& role_of_set) {
    NodeView node;
    for (const auto& role : roles) node.labels[role];
    return tasks::claim_on(node, {{"role", role_of_set}}, pools);
  };
  CHECK(claim({"worker"}, "worker") == tasks::Claim::primary_pool);
  CHECK(claim({"worker"}, "infra") == tasks::Claim::none);
  CHECK(claim({"worker", "infra"}, "infra") == tasks::Claim::primary_pool);
  CHECK(claim({"worker", "infra"}, "worker") == tasks::Claim::secondary_pool);
  CHECK(claim({"infra"}, "worker") == tasks::Claim::none);
  CHECK(claim({"master", "worker"}, "worker") == tasks::Claim::none);
  CHECK(claim({"master", "infra"}, "infra") == tasks::Claim::none);
  CHECK(claim({}, "worker") == tasks::Claim::none);
  CHECK_FALSE(claim({"infra", "gpu"}, "worker"));

  pools[1].config_selector.clear();
  CHECK(claim({"worker"}, "worker") == tasks::Claim::none);
  pools[1].node_selector[0].operation = "Resembles";
  CHECK_FALSE(claim({"worker"}, "worker"));
}

TEST_CASE("a name that would break CRI-O's config, or pin by pattern, is refused") {
  const auto set = tasks::parse_pinned_set(*kube::parse_object(R"({"metadata": {"name": "s"}, "spec": {"pinnedImages": [
    {"name": "r.example:5000/a_b/c-d@sha256:0f"}, {"name": "r.example/\"@sha256:0"}, {"name": "*@sha256:0"}, {}]}})"));
  CHECK(set.content.images == std::vector<std::string>{"r.example:5000/a_b/c-d@sha256:0f"});
  CHECK(set.content.refusals.size() == 3);
}

TEST_CASE("a node in trouble starts no pull") {
  CHECK(tasks::objection_to_pulls({.is_ready = true}).empty());
  CHECK(tasks::objection_to_pulls({}) == "the node is not Ready");
  CHECK(tasks::objection_to_pulls({.is_ready = true, .has_disk_pressure = true}) == "the node has DiskPressure");
}

}  // namespace
}  // namespace mcd::openshift
