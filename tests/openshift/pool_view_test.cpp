#include "daemon/sources/openshift/pool_view.hpp"

#include "daemon/kube/json.hpp"
#include "tests/support/catch.hpp"

namespace mcd::openshift {
namespace {

PoolView pool_selecting(const std::string& name, const std::string& selector) {
  return parse_pool(
      *kube::parse_object(R"({"metadata": {"name": ")" + name + R"("}, "spec": {"nodeSelector": )" + selector + "}}"));
}

PoolView pool_for_role(const std::string& role) {
  return pool_selecting(role, R"({"matchLabels": {")" + role + R"(": ""}})");
}

std::string chosen(const Labels& labels, const std::vector<PoolView>& pools) {
  const PoolView* pool = pool_of({.labels = labels}, pools);
  return pool ? pool->name : "none";
}

TEST_CASE("a list of pools gives each one's name, target and pause") {
  const auto pools = parse_pools(*kube::parse_object(R"({"items": [
    {"metadata": {"name": "worker"}, "spec": {"paused": true, "configuration": {"name": "rendered-worker-2"}},
     "status": {"configuration": {"name": "rendered-worker-1"}}},
    {"metadata": {"name": "new"}, "spec": {"nodeSelector": null}}]})"));
  REQUIRE(pools.size() == 2);
  CHECK(pools[0].name == "worker");
  CHECK(pools[0].target == "rendered-worker-2");
  CHECK(pools[0].paused);
  CHECK(pools[1].target.empty());
  CHECK_FALSE(pools[1].paused);
  CHECK(parse_pools(*kube::parse_object(R"({"items": null})")).empty());
}

TEST_CASE("master outranks a custom pool, which outranks worker") {
  const std::vector pools{pool_for_role("worker"), pool_for_role("infra"), pool_for_role("arbiter"),
                          pool_for_role("master")};
  CHECK(chosen({{"worker", ""}}, pools) == "worker");
  CHECK(chosen({{"worker", ""}, {"master", ""}}, pools) == "master");
  CHECK(chosen({{"worker", ""}, {"infra", ""}}, pools) == "infra");
  CHECK(chosen({{"worker", ""}, {"arbiter", ""}}, pools) == "arbiter");
  CHECK(chosen({{"worker", ""}, {"infra", ""}, {"master", ""}}, pools) == "master");
  CHECK(chosen({{"other", ""}}, pools) == "none");
  CHECK(chosen({{"worker", "true"}}, pools) == "none");

  SECTION("two custom pools leave a node with none") {
    CHECK(chosen({{"infra", ""}, {"arbiter", ""}}, pools) == "none");
    CHECK(chosen({{"infra", ""}, {"arbiter", ""}, {"master", ""}}, pools) == "none");
  }
  SECTION("a Windows node has none") {
    CHECK(chosen({{"worker", ""}, {"kubernetes.io/os", "windows"}}, pools) == "none");
    CHECK(chosen({{"worker", ""}, {"kubernetes.io/os", "linux"}}, pools) == "worker");
  }
}

TEST_CASE("an empty selector selects nothing") {
  const std::string selector = GENERATE("null", "{}", R"({"matchLabels": {}, "matchExpressions": []})");
  CHECK(chosen({{"worker", ""}}, {pool_selecting("all", selector), pool_for_role("worker")}) == "worker");
}

TEST_CASE("every term of a selector must hold") {
  const std::vector pools{pool_selecting("edge", R"({"matchLabels": {"worker": ""}, "matchExpressions": [
    {"key": "zone", "operator": "In", "values": ["a", "b"]}, {"key": "size", "operator": "NotIn", "values": ["big"]},
    {"key": "edge", "operator": "Exists"}, {"key": "retired", "operator": "DoesNotExist"}]})")};
  const Labels fitting{{"worker", ""}, {"zone", "b"}, {"edge", "yes"}};
  const auto with = [&](const std::string& key, const std::string& value) {
    Labels labels = fitting;
    labels[key] = value;
    return chosen(labels, pools);
  };
  CHECK(chosen(fitting, pools) == "edge");
  CHECK(with("size", "small") == "edge");
  CHECK(with("size", "big") == "none");
  CHECK(with("zone", "c") == "none");
  CHECK(with("retired", "") == "none");
  for (const auto& label : fitting) {
    Labels labels = fitting;
    labels.erase(label.first);
    CHECK(chosen(labels, pools) == "none");
  }
}

TEST_CASE("one invalid selector leaves every node without a pool") {
  const std::string term =
      GENERATE(R"({"key": "a", "operator": "Equals", "values": ["b"]})", R"({"key": "a", "operator": "NotIn"})",
               R"({"operator": "DoesNotExist"})", R"({"key": "a", "operator": "Exists", "values": ["b"]})");
  const PoolView broken = pool_selecting("broken", R"({"matchExpressions": [)" + term + "]}");
  CHECK_FALSE(broken.has_valid_selector());
  CHECK(chosen({{"worker", ""}}, {pool_for_role("worker"), broken}) == "none");
}

}  // namespace
}  // namespace mcd::openshift
