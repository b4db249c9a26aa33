#include "rendering/fragments/inputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "rendering/document.hpp"
#include "rendering/field.hpp"
#include "rendering/fragments/kustomization.hpp"
#include "rendering/ignition.hpp"
#include "rendering/message.hpp"
#include "rendering/tree_builder.hpp"
#include "rendering/validation.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::Field;
using rendering::has_word;

// Controllers make MachineConfigs of these, or build an image from them.
constexpr std::string_view rendered_kinds =
    "KubeletConfig ContainerRuntimeConfig ImageContentSourcePolicy ImageDigestMirrorSet ImageTagMirrorSet ImagePolicy"
    " ClusterImagePolicy PerformanceProfile Tuned MachineOSConfig InternalReleaseImage";
constexpr std::string_view rendered_cluster_kinds = "Image Proxy Node FeatureGate APIServer Infrastructure";

bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

bool is_template_name(std::string_view name) {
  return ends_with_any(name, {".j2", ".jinja", ".jinja2", ".tpl", ".tmpl", ".template", ".gotmpl", ".erb", ".in"});
}

bool holds_machine_config(const Value& value) {
  return (value["kind"].text == "MachineConfig" && value["spec"]) ||
         std::ranges::any_of(value.items, holds_machine_config);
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

Pool read_pool(const Field& object) {
  Pool pool{.name = object["metadata"]["name"].required_text()};
  const Field selector = object["spec"]["machineConfigSelector"];
  const Field labels = selector["matchLabels"];
  labels.expect_object();
  for (const Value& label : labels.value().items) pool.selector.push_back({label.key, {labels.child(label).text()}});
  selector["matchExpressions"].each([&](const Field& expression) {
    const std::string_view test = expression["operator"].text();
    Pool::Term term{expression["key"].required_text(), expression["values"].texts(),
                    test == "NotIn" || test == "DoesNotExist"};
    if (term.values.empty() ? test != "Exists" && test != "DoesNotExist" : test != "In" && test != "NotIn") {
      expression["operator"].fail("must be In or NotIn with values, or Exists or DoesNotExist without");
    }
    pool.selector.push_back(std::move(term));
  });
  if (selector.present() && pool.selector.empty()) selector.fail("is empty, so the pool is never rendered");
  return pool;
}

class InputReader {
 public:
  explicit InputReader(Inputs& inputs) : inputs_(inputs) {}

  void read(const InputFile& file) {
    file_ = &file;
    // In UTF-16 the word cannot be seen.
    const bool may_matter = file.is_named || file.bytes.find("MachineConfig") != std::string::npos ||
                            file.bytes.find('\0') != std::string::npos;
    if (!file.is_named && is_template_name(file.name)) {
      if (may_matter) report(Rule::passed_over, 0, "is a template, and is not counted; fill it in first");
      return;
    }
    placeholders_ = placeholder_lines_in(file.bytes);
    std::vector<Value> documents;
    try {
      documents = rendering::parse_documents(file.bytes);
    } catch (const rendering::LineError& error) {
      return report_unreadable(may_matter, error.line, error.cause);
    } catch (const rendering::ConfigError& error) {
      return report_unreadable(may_matter, 0, error.what());
    }
    objects_ = 0;
    for (Value& document : documents) {
      count(document);
      if (document.type == Value::Type::object) read_object(document);
    }
    // An empty List is an object too.
    if (documents.empty() && file.bytes.find("List") != std::string::npos) return;
    if (objects_ == 0 && file.is_named) report(Rule::syntax, 0, "holds no Kubernetes object and no Ignition config");
  }

  void finish() {
    for (const auto& [name, problem] : butane_sources_) {
      if (!names_.contains(name)) inputs_.problems.add(problem);
    }
    for (const Kustomization& each : kustomizations_) compare_with_folder(each, files_with_configs_, inputs_.problems);
  }

 private:
  void report(Rule rule, std::size_t line, std::string message) {
    inputs_.problems.add(rule, file_->name, static_cast<std::uint32_t>(line), std::move(message));
  }

  void report_unreadable(bool may_matter, std::size_t line, std::string cause) {
    if (!placeholders_.empty()) {
      cause += fmt::format("; line {} has a template's placeholder, so fill the template in first", placeholders_[0]);
    }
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
    }
  }

  void read_object(Value& object) {
    const std::string& kind = object["kind"].text;
    const bool is_our_api = object["apiVersion"].text.starts_with("machineconfiguration.openshift.io/");
    const bool has_config = static_cast<bool>(object["spec"]["config"]);
    ++objects_;
    if (kind == "Kustomization" || kind == "Component" || (kind.empty() && is_kustomization_name(file_->name))) {
      read_fields(object, [&](const Field& field) { kustomizations_.push_back(read_kustomization(field)); });
    } else if (kind == "MachineConfig" || (kind.empty() && (is_our_api || has_config))) {
      add_fragment(object, false);
    } else if (kind == "MachineConfigPool") {
      read_fields(object, [&](const Field& field) {
        if (Pool pool = read_pool(field); !pool.selector.empty()) inputs_.pools.push_back(std::move(pool));
      });
    } else if (kind == "MachineConfiguration" && !is_our_api) {
      read_fields(object, [&](const Field& /*field*/) {
        inputs_.policy = rendering::parse_disruption_policy(json_text_of(object), file_->name);
        inputs_.policy_file = file_->name;
      });
    } else if (is_our_api && has_config) {
      report(Rule::object, object.place.line,
             fmt::format("kind: {} should be MachineConfig", rendering::in_quotes(kind)));
    } else if (!kind.empty()) {
      pass_over(object, kind);
    } else {
      read_other(object);
    }
  }

  void read_other(Value& object) {
    if (object["variant"]) {
      butane_sources_.emplace_back(
          object["metadata"]["name"].text,
          Diagnostic{.rule = file_->is_named ? Rule::syntax : Rule::passed_over,
                     .file = file_->name,
                     .line = object.place.line,
                     .cause = "is a Butane source, which is not read; run `butane` on it, and give its output too"});
    } else if (object.find("ignition") == nullptr) {
      --objects_;
    } else if (file_->is_named) {
      add_fragment(object, true);
    } else {
      report(Rule::passed_over, object.place.line,
             "is a bare Ignition config, which counts only when it is named by itself");
    }
  }

  void pass_over(const Value& object, const std::string& kind) {
    const auto subject =
        fmt::format("{} {}", rendering::escaped(kind), rendering::in_quotes(object["metadata"]["name"].text));
    const bool is_cluster_setting = object["apiVersion"].text.starts_with("config.openshift.io/");
    if (has_word(rendered_kinds, kind) || (is_cluster_setting && has_word(rendered_cluster_kinds, kind))) {
      report(Rule::note, object.place.line,
             subject + " is passed over, but it can change the rendered config too, and reboot nodes");
    } else if (holds_machine_config(object)) {
      report(Rule::passed_over, object.place.line,
             subject + " wraps a MachineConfig, which is not counted; give it unwrapped");
    }
  }

  void add_fragment(Value& object, bool is_ignition) {
    Diagnostics& problems = inputs_.problems;
    Fragment& fragment = inputs_.fragments.emplace_back();
    fragment.origin = {.file = file_->name, .dialect = inputs_.dialect, .placeholder_lines = placeholders_};
    fragment.is_ignition = is_ignition;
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
    files_with_configs_.insert(file_->name);
    const std::string& name = fragment.origin.config;
    if (name.empty()) return;
    if (const auto [first, is_new] = names_.try_emplace(name, &fragment); !is_new) {
      inputs_.problems.add(
          Rule::object, fragment.place(),
          fmt::format("the name {} is also used at {}:{}, and a cluster keeps only one of the two",
                      rendering::in_quotes(name), rendering::escaped(first->second->origin.file), first->second->line));
    }
  }

  Inputs& inputs_;
  const InputFile* file_ = nullptr;
  std::vector<std::uint32_t> placeholders_;
  std::size_t objects_ = 0;
  rendering::Extent total_;
  std::map<std::string, const Fragment*> names_;
  std::set<std::string> files_with_configs_;
  std::vector<std::pair<std::string, Diagnostic>> butane_sources_;
  std::vector<Kustomization> kustomizations_;
};

}  // namespace

void check_alone(const Fragment& fragment, Diagnostics& diagnostics) {
  const Field config = fragment.config_field(diagnostics);
  check_part(fragment.spec_field(diagnostics), config);
  validate_ignition(config);
  if (fragment.origin.version.at_least(3, 6)) {
    config["ignition"]["version"].report(Rule::controller,
                                         "3.6.0 is unknown to the render controller, whose newest is 3.5.0");
  }
}

bool is_input_name(std::string_view name) {
  return ends_with_any(rendering::lowercase(name), {".yaml", ".yml", ".json", ".ign", ".bu", ".butane"}) ||
         is_template_name(name) || is_kustomization_name(name);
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
