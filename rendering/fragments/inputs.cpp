#include "rendering/fragments/inputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "rendering/document.hpp"
#include "rendering/field.hpp"
#include "rendering/fragments/generators.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/kustomization.hpp"
#include "rendering/fragments/pool_checks.hpp"
#include "rendering/fragments/wrappers.hpp"
#include "rendering/ignition.hpp"
#include "rendering/message.hpp"
#include "rendering/tree_builder.hpp"
#include "rendering/validation.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::Field;
using Inert = Unread::Inert;

bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

// Those need no ending.
bool is_of_ansibles_variables(std::string_view path) {
  const auto slash = path.rfind('/');
  return slash != path.npos && ends_with_any(path.substr(0, slash), {"group_vars", "host_vars"});
}

std::vector<std::uint32_t> placeholder_lines_in(std::string_view text) {
  constexpr std::size_t most_lines = 100;
  std::vector<std::uint32_t> lines;
  std::uint32_t line = 1;
  std::size_t counted = 0;
  for (auto at = text.find('{'); at != std::string_view::npos && lines.size() < most_lines;
       at = text.find('{', at + 1)) {
    const std::string_view from = text.substr(at);
    if (!from.starts_with("{{") && !from.starts_with("{%") && !text.substr(0, at).ends_with('$')) continue;
    line += static_cast<std::uint32_t>(std::count(text.begin() + counted, from.begin(), '\n'));
    counted = at;
    if (lines.empty() || lines.back() != line) lines.push_back(line);
  }
  return lines;
}

Selector read_terms(const Field& labels) {
  Selector terms;
  labels.expect_object();
  for (const Value& label : labels.value().items) terms.push_back({label.key, "In", {labels.child(label).text()}});
  return terms;
}

Selector read_selector(const Field& selector) {
  auto terms = read_terms(selector["matchLabels"]);
  selector["matchExpressions"].each([&](const Field& expression) {
    LabelRequirement term{expression["key"].required_text(), std::string(expression["operator"].text()),
                          expression["values"].texts()};
    if (!term.valid())
      expression["operator"].fail("must be In or NotIn with values, or Exists or DoesNotExist without");
    terms.push_back(std::move(term));
  });
  return terms;
}

std::string subject_of(const Value& object) {
  return fmt::format("{} {}", rendering::escaped(object["kind"].text),
                     rendering::in_quotes(object["metadata"]["name"].text));
}

// No node sees the name of a generating object, which the sources of a generator of policies leave open.
bool is_template(const Value& object) {
  return is_modelled(object["kind"].text) ? has_open_value(object) : has_open_name(object) || has_open_value(object);
}

class InputReader {
 public:
  explicit InputReader(Inputs& inputs) : inputs_(inputs) {}

  void read(const InputFile& file) {
    file_ = &file;
    carrier_ = file.carrier;
    is_file_skipped_ = rendering::contains(file.bytes, "+argocd:skip-file-rendering");
    if (file.built) return read_built(file.built);
    const bool may_matter = file.is_named || may_change_nodes(file.bytes);
    if (!file.is_named && is_template_name(file.name)) {
      if (may_matter) leave_unread(0, "is a template, and is not counted; fill it in first", file.bytes);
      return;
    }
    placeholders_ = placeholder_lines_in(file.bytes);
    std::vector<Value> documents;
    try {
      documents = parse_manifests(file.bytes);
    } catch (const rendering::LineError& error) {
      return report_unreadable(may_matter, error.line, error.cause);
    } catch (const rendering::ConfigError& error) {
      return report_unreadable(may_matter, 0, error.what());
    }
    objects_ = 0;
    for (Value& document : documents) {
      count(document);
      document.type == Value::Type::object ? read_object(document) : note_objects_within(document);
    }
    // An empty List is an object too.
    if (documents.empty() && file.bytes.find("List") != std::string::npos) return;
    if (objects_ == 0 && file.is_named) report(Rule::syntax, 0, "holds no Kubernetes object and no Ignition config");
  }

  void finish() {
    for (const auto& [key, unread] : node_labels_) {
      if (key.starts_with(node_role_label) || rendering::contains(node_selectors_, '"' + key + '"'))
        inputs_.unread.push_back(unread);
    }
    for (const auto& [name, unread] : butane_sources_) {
      if (const auto output = names_.find(name); output != names_.end()) {
        inputs_.butane_pairs[name] = {unread.file, unread.content, json_text_of(output->second->spec)};
      } else {
        inputs_.problems.add(Rule::passed_over, unread.file, unread.line, unread.cause);
        inputs_.unread.push_back(unread);
      }
    }
  }

 private:
  void report(Rule rule, std::size_t line, std::string message) {
    inputs_.problems.add(rule, file_->name, static_cast<std::uint32_t>(line), std::move(message));
  }

  void leave_unread(std::uint32_t line, const std::string& cause, std::string content, Rule rule = Rule::passed_over) {
    report(inputs_.may_hold_templates ? Rule::note : rule, line, cause);
    inputs_.unread.push_back({file_->name, line, cause, std::move(content)});
  }

  void read_built(Value object) {
    placeholders_.clear();
    count(object);
    read_object(object);
  }

  void report_unreadable(bool may_matter, std::size_t line, std::string cause) {
    if (!placeholders_.empty()) {
      cause += fmt::format("; line {} has a template's placeholder, so fill the template in first", placeholders_[0]);
    }
    if (may_matter && !placeholders_.empty() && inputs_.may_hold_templates)
      return leave_unread(0, "is a template, and is not counted; give its output", file_->bytes);
    if (may_matter && inputs_.may_hold_templates) inputs_.faulty_files[file_->name] = file_->bytes;
    if (!may_matter) cause = "is not counted, and names no MachineConfig: " + cause;
    report(may_matter ? Rule::syntax : Rule::note, line, std::move(cause));
  }

  void count(const Value& document) {
    try {
      total_.grow(rendering::extent_of(document));
    } catch (const rendering::ConfigError& error) {
      throw rendering::ConfigError(
          fmt::format("{}: with the files before it, {}", rendering::escaped(file_->name), error.what()));
    }
  }

  // For an object that is no MachineConfig, and so has no origin that lasts.
  template <typename Read>
  void read_fields(Value& object, Read read) {
    const rendering::Origin origin{.file = file_->name};
    adopt(object, origin);
    try {
      read(Field(object, inputs_.problems));
    } catch (const rendering::FieldError& error) {
      report(Rule::object, object.place.line, error.diagnostic.message());
      if (inputs_.may_hold_templates) inputs_.faulty_files[file_->name] += json_text_of(object);
    }
  }

  // They are for the program that applies it.
  void note_marks(const Value& object) {
    const auto skipping = (is_file_skipped_ ? "file" : "") + skipping_of(object);
    const auto handling = handling_of(object);
    if ((skipping.empty() && handling.empty()) || !(can_change_nodes(object) || holds_node_object(object))) return;
    const auto subject = subject_of(object);
    const auto line = object.place.line;
    if (!skipping.empty())
      inputs_.unread.push_back(
          {file_->name, line, subject + " is no longer skipped", subject + skipping, "", Inert::to_add});
    if (!handling.empty())
      inputs_.unread.push_back({file_->name, line, subject + " is synced in another way", subject + handling});
  }

  void read_object(Value& object) {
    const std::string kind = object["kind"].text;
    const bool is_our_api = object["apiVersion"].text.starts_with(operators_api);
    const bool has_config = static_cast<bool>(object["spec"]["config"]);
    ++objects_;
    // A repository's other data may name a kind too.
    if (inputs_.may_hold_templates && !kind.empty() && !object["apiVersion"] && !object["metadata"]) return;
    note_marks(object);
    if (kind == "Kustomization" || kind == "Component" || (kind.empty() && is_kustomization_name(file_->name))) {
      if (!inputs_.may_hold_templates)
        leave_unread(object.place.line, "is a kustomization, which is not run here; give its output",
                     json_text_of(object));
    } else if (object["patch"] && !object["metadata"]) {
      note_objects_within(object);
    } else if (inputs_.may_hold_templates && can_change_nodes(object) && is_template(object)) {
      leave_unread(object.place.line, subject_of(object) + " is a template, and is not counted; give its output",
                   json_text_of(object));
    } else if (kind == "MachineConfig" ||
               (kind.empty() && (is_our_api || (has_config && !inputs_.may_hold_templates)))) {
      add_fragment(object, false);
    } else if (kind == "MachineConfigPool") {
      read_fields(object, [&](const Field& field) { add_pool(field); });
    } else if (kind == "MachineConfiguration" && !is_our_api) {
      // The cluster would make the status anew from this spec.
      if (inputs_.dialect == rendering::Dialect::cluster) object.take("status");
      if (!object["spec"]) object.set("spec", {.type = Value::Type::object});
      read_fields(object, [&](const Field& field) {
        if (inputs_.dialect == rendering::Dialect::cluster) check_policy_as_api_server(field);
        inputs_.policy = rendering::parse_disruption_policy(json_text_of(object), file_->name);
        inputs_.policy_file = file_->name;
        inputs_.policy_carrier = carrier_;
      });
    } else if (is_our_api && has_config) {
      report(Rule::object, object.place.line,
             fmt::format("kind: {} should be MachineConfig", rendering::in_quotes(kind)));
    } else if (is_cluster_node(object)) {
      for (const Value& label : object["metadata"]["labels"].items) {
        node_labels_.emplace(label.key,
                             Unread{file_->name, object.place.line,
                                    subject_of(object) + " gains or loses a label, and may move to another pool",
                                    subject_of(object) + label.key + '=' + text_of_label(label)});
      }
    } else if (can_change_nodes(object)) {
      add_generator(object);
    } else if (!kind.empty()) {
      read_wrapped(object);
    } else {
      read_other(object);
    }
  }

  // Such as a playbook, a chart's values, or a patch for Hive.
  void note_objects_within(const Value& data) {
    if (holds_node_object(data)) {
      leave_unread(data.place.line, "has an object that can change nodes among other data; give it by itself",
                   json_text_of(data));
    }
  }

  void read_other(Value& object) {
    if (object["variant"]) {
      const std::string cause = "is a Butane source, which is not read; run `butane` on it, and give its output too";
      if (object["variant"].text == "openshift" && !file_->is_named) {
        butane_sources_.emplace_back(object["metadata"]["name"].text, Unread{file_->name, object.place.line, cause,
                                                                             json_text_of(object) + file_->included});
      } else {
        report(file_->is_named ? Rule::syntax : Rule::passed_over, object.place.line, cause);
      }
    } else if (object.find("ignition") == nullptr) {
      --objects_;
      note_objects_within(object);
    } else if (file_->is_named) {
      add_fragment(object, true);
    } else {
      report(Rule::passed_over, object.place.line,
             "is a bare Ignition config, which counts only when it is named by itself");
    }
  }

  void add_pool(const Field& object) {
    const Value& value = object.value();
    const Field selector = object["spec"]["machineConfigSelector"];
    Pool pool{object["metadata"]["name"].required_text(), read_selector(selector), file_->name, value.place.line};
    if (selector.present() && pool.selector.empty()) selector.fail("is empty, so the pool is never rendered");
    for (const Value& label : value["metadata"]["labels"].items) inputs_.pool_labels[pool.name][label.key] = label.text;
    const auto subject = subject_of(value);
    if (const Value& nodes = value["spec"]["nodeSelector"]) {
      node_selectors_ += json_text_of(nodes);
      inputs_.unread.push_back({pool.file, pool.line, subject + " selects other nodes, which may move to or from it",
                                json_text_of(nodes), subject});
    }
    if (value["spec"]["paused"].is_true()) {
      inputs_.unread.push_back({pool.file, pool.line, subject + " is unpaused, so what it has pending goes ahead",
                                subject, "", Inert::to_add});
    }
    // A whole pool may spell out the default, and a part of one says so only to end a pause.
    if (value["spec"]["paused"].is_false() && !selector.present()) {
      inputs_.unread.push_back({pool.file, pool.line, subject + " is unpaused, so what it has pending goes ahead",
                                subject + " runs", "", Inert::to_remove});
    }
    if (const Value& stream = value["spec"]["osImageStream"])
      inputs_.unread.push_back(
          {pool.file, pool.line, subject + " chooses its OS image", subject + json_text_of(stream)});
    if (!pool.selector.empty()) inputs_.pools.push_back(std::move(pool));
    check_max_unavailable(object["spec"]["maxUnavailable"]);
  }

  void add_generator(Value& object) {
    const std::string kind = object["kind"].text;
    if (is_unknown_kind(object))
      report(Rule::suspect, object.place.line,
             fmt::format("no release so far has the kind {}", rendering::in_quotes(kind)));
    if (inputs_.dialect != rendering::Dialect::cluster || !is_modelled(kind)) {
      return leave_unread(
          object.place.line,
          subject_of(object) + " is passed over, but it can change the rendered config too, and reboot nodes",
          subject_of(object) + terms_for_nodes(object), Rule::note);
    }
    Value read = object;
    read_fields(read, [&](const Field& field) {
      const Field selector = field["spec"]["machineConfigPoolSelector"];
      inputs_.generators.push_back({object,
                                    kind == "PerformanceProfile" ? read_terms(selector) : read_selector(selector),
                                    file_->name, object.place.line, carrier_});
    });
  }

  void read_wrapped(Value& wrapper) {
    const auto subject = subject_of(wrapper);
    const auto line = wrapper.place.line;
    const auto id = subject + wrapper["metadata"]["namespace"].text;
    auto [objects, unreadable, actions, terms, pruned] = unwrap(std::move(wrapper));
    for (const Value& each : unreadable) {
      leave_unread(each.place.line,
                   subject + " wraps an object that can change nodes, and it cannot be taken out; give it unwrapped",
                   json_text_of(each));
    }
    for (const auto& [inner, own] : terms)
      inputs_.unread.push_back(
          {file_->name, line, subject + " is enforced, or would be, on other terms", own, "in a policy: " + inner});
    for (const auto& each : pruned) {
      inputs_.unread.push_back({file_->name, line, subject + " may delete its objects, as it prunes under its old name",
                                each, "", Inert::to_add});
    }
    for (Value& object : objects) {
      const bool is_enforced = rendering::contains(actions[id_in_wrapper(object)], "enforce");
      carrier_ = file_->carrier + (is_enforced ? "" : id);
      read_object(object);
    }
    carrier_ = file_->carrier;
  }

  void add_fragment(Value& object, bool is_ignition) {
    Diagnostics& problems = inputs_.problems;
    Fragment& fragment = inputs_.fragments.emplace_back();
    fragment.origin = {.file = file_->name, .dialect = inputs_.dialect, .placeholder_lines = placeholders_};
    fragment.is_ignition = is_ignition;
    inputs_.carriers[&fragment.origin] = carrier_;
    if (inputs_.may_hold_templates) inputs_.texts[object["metadata"]["name"].text] += json_text_of(object);
    const auto known = static_cast<std::ptrdiff_t>(problems.all().size());
    read_fragment(std::move(object), fragment, problems);
    // What is left after a wrong type would only give errors that follow from it.
    const auto is_of_type = [](const Diagnostic& each) { return each.rule == Rule::schema; };
    if (std::any_of(problems.all().begin() + known, problems.all().end(), is_of_type)) fragment.spec = {};
    if (fragment.spec) {
      check_alone(fragment, problems);
      merge_embedded_configs(fragment, problems, inputs_.fetcher);
      if (!fragment.embedded.empty()) count(fragment.spec);
    }
    const std::string& name = fragment.origin.config;
    if (name.empty()) return;
    if (const auto [first, is_new] = names_.try_emplace(name, &fragment); !is_new) {
      inputs_.problems.add(
          Rule::object, fragment.place(),
          fmt::format("the name {} is also used at {}:{}, and a cluster keeps only one of the two",
                      rendering::in_quotes(name), rendering::escaped(first->second->origin.file), first->second->line));
      inputs_.unread.push_back({file_->name, fragment.line, "has a name twice, and the cluster may have either",
                                name + json_text_of(fragment.spec)});
    }
  }

  Inputs& inputs_;
  const InputFile* file_ = nullptr;
  std::string carrier_;
  bool is_file_skipped_ = false;
  std::vector<std::uint32_t> placeholders_;
  std::size_t objects_ = 0;
  rendering::Extent total_;
  std::map<std::string, const Fragment*> names_;
  std::vector<std::pair<std::string, Unread>> butane_sources_;
  std::multimap<std::string, Unread> node_labels_;  // By their keys.
  std::string node_selectors_;                      // Of every pool.
};

}  // namespace

std::vector<Unread> differing(const std::vector<Unread>& before, const std::vector<Unread>& after) {
  std::vector<Unread> found;
  std::set<std::string> causes;
  std::map<std::string_view, bool> ends_inert;  // By the owner.
  for (const Unread& each : after)
    ends_inert.try_emplace(each.owner, true).first->second &= each.inert == Inert::to_add;
  for (const auto& [own, other] : {std::pair(&after, &before), std::pair(&before, &after)}) {
    std::set<std::pair<std::string_view, std::string_view>> contents;
    std::set<std::string_view> owners{""};
    for (const Unread& each : *other) {
      contents.emplace(each.owner, each.content);
      owners.insert(each.owner);
    }
    for (const Unread& each : *own) {
      const bool is_inert = each.owner.empty() ? each.inert == (own == &after ? Inert::to_add : Inert::to_remove)
                                               : ends_inert[each.owner];
      if (is_inert || !owners.contains(each.owner) || contents.contains({each.owner, each.content})) continue;
      const bool is_news = causes.insert(each.file + each.cause).second;
      if (is_news || own == &after) found.push_back(each);
    }
  }
  return found;
}

std::vector<Unread> each_once(std::vector<Unread> unread) {
  std::set<std::tuple<std::string, std::uint32_t, std::string>> seen;
  std::erase_if(unread, [&](const Unread& each) { return !seen.emplace(each.file, each.line, each.cause).second; });
  return unread;
}

void check_alone(const Fragment& fragment, Diagnostics& diagnostics) {
  const Field config = fragment.config_field(diagnostics);
  check_part(fragment.spec_field(diagnostics), config);
  validate_ignition(config);
  if (fragment.origin.version.at_least(3, 6)) {
    config["ignition"]["version"].report(Rule::controller,
                                         "3.6.0 is unknown to the render controller, whose newest is 3.5.0");
  }
}

bool is_template_name(std::string_view name) {
  return ends_with_any(name, {".j2", ".jsonnet", ".libsonnet", ".jinja", ".jinja2", ".tpl", ".tmpl", ".template",
                              ".gotmpl", ".erb", ".in"});
}

bool is_input_name(std::string_view name) {
  return ends_with_any(rendering::lowercase(name), {".yaml", ".yml", ".json", ".ign", ".bu", ".butane"}) ||
         is_ignore_list(name) || is_template_name(name) || is_kustomization_name(name) ||
         is_of_ansibles_variables(name);
}

void read_inputs(const std::vector<InputFile>& files, Inputs& inputs) {
  InputReader reader(inputs);
  for (const InputFile& file : files) reader.read(file);
  reader.finish();
}

void read_base(const rendering::MachineConfig& config, Fragment& base) {
  base.origin = {.file = config.source, .is_base = true};
  Diagnostics ignored;
  read_fragment(rendering::parse_object(config.json, config.source, "MachineConfig"), base, ignored);
  merge_embedded_configs(base, ignored);
}

}  // namespace mcd::fragments
