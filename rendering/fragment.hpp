#pragma once

#include <list>
#include <string>
#include <vector>

#include "rendering/field.hpp"
#include "rendering/machine_config.hpp"
#include "rendering/selector.hpp"

namespace mcd::rendering {

// One MachineConfig, alone or among a pool's. Its values point to it, so it stays where it is.
struct Fragment {
  Fragment() = default;
  Fragment(const Fragment&) = delete;
  Fragment& operator=(const Fragment&) = delete;

  Origin origin;
  std::list<Origin> embedded;
  std::uint32_t line = 0;
  Labels labels;
  Value annotations;
  Value spec;                      // Its Ignition config is in spec 3. Absent when it could not be read.
  bool is_ignition = false;        // A bare Ignition config, which is no object of a cluster.
  bool needs_its_dialect = false;  // A node's records would mean something else by the same text.
  bool has_fetched = false;
  std::vector<Unfetched> unfetched;  // The configs that it refers to, and lacks.

  Place place() const { return {&origin, line}; }
  Field spec_field(Diagnostics& diagnostics) const { return {spec, diagnostics, is_ignition ? "" : "spec"}; }
  // Named as the input has it, which for a bare config is without "spec.config".
  Field config_field(Diagnostics& diagnostics) const;
  std::string role() const;
  // The result of a merge, and no input to one.
  bool is_rendered() const { return origin.config.starts_with("rendered-") && role().empty(); }
};

// A config's values with their lines, and what reading them has found.
struct Tree {
  Fragment fragment;
  Diagnostics diagnostics;
};

// Reads a MachineConfig, or with `is_ignition` a bare Ignition config, into a fragment that has its origin's file and
// dialect. It reports wrong types, unknown keys, and what cannot be translated to spec 3.
void read_fragment(Value object, Fragment& fragment, Diagnostics& diagnostics);

// The same for an Ignition config that `origin` has adopted. Returns false when its version is unknown.
bool read_ignition(Value& config, const Field& field, Origin& origin, Fragment& fragment);

// Whether an Ignition config in spec 3 has something that only a machine with no cluster carries out.
bool asks_more_than_a_cluster_can(const Value& config);

// Puts each config that `ignition.config` refers to in the place of its reference, as Ignition does, if the fragment is
// for one machine. With no fetcher, the remote ones go to its `unfetched`.
void merge_embedded_configs(Fragment& fragment, Diagnostics& diagnostics, Fetcher* fetcher = nullptr);

// Whether the API server takes it as an object's name.
bool is_object_name(std::string_view name);

}  // namespace mcd::rendering
