#include "daemon/drift/watch.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include "daemon/drift/attribution.hpp"
#include "daemon/drift/path_watch.hpp"
#include "daemon/store/records.hpp"

namespace mcd::drift {
namespace {

// No event tells of a mount, or of a write through another hard link or through mmap. The last need not even change the
// file's times, so a sweep compares the contents.
constexpr auto sweep_interval = std::chrono::minutes(2);

class RealWatch final : public Watch {
 public:
  RealWatch(const host::Machine& machine, Writers writers)
      : machine_(machine),
        paths_(machine.root(), [this](const WriterWatch::News& news) { attribution_.take(news); }),
        attribution_(machine.root(), paths_.watched(), writers) {
    cover({});
  }

  plan::Plan check(const plan::Target& current, plan::Check scope) override {
    attribution_.start_look();
    checked_ = current;
    sight_.clear();
    schedule_sweep();
    auto plan = validate(scope);
    if (cover(plan)) {
      // An edit between that look and the new watches would go unseen.
      std::erase_if(plan.findings, [](const auto& finding) { return !finding.path.empty(); });
      const auto again = validate(plan::Check::paths).findings;
      plan.findings.insert(plan.findings.begin(), again.begin(), again.end());
    }
    sight_ = sight_of(plan.findings);
    paths_.catch_up();
    attribution_.explain(plan.findings, paths_.writers());
    return plan;
  }

  bool has_changed() override {
    if (is_sweep_due_) {
      if (sweep_finds_news()) is_time_to_look_ = true;
      ::malloc_trim(0);
    }
    if (paths_.changed() && !timer_) {
      const auto delay = std::chrono::ceil<loop::Duration>(debounce_.delay(Debounce::Clock::now()));
      timer_ = loop::Source::after(delay, [this] { is_time_to_look_ = true; });
    }
    return is_time_to_look_;
  }

  void forget_news() override {
    timer_.reset();
    is_time_to_look_ = false;
    // A directory that has appeared needs a watch even if the next check fails, or the mending would go unseen.
    if (paths_.forget()) paths_.cover(paths_.watched());
  }

  void repeat_writers(Findings& findings) const override { attribution_.repeat(findings); }
  void pace(const std::string& refusal) override { debounce_.found(refusal, Debounce::Clock::now()); }
  void pause() override { checked_.reset(); }

 private:
  plan::Plan validate(plan::Check scope) const { return machine_.disk().validate(*checked_, scope, nullptr); }
  bool cover(const plan::Plan& validation) {
    return paths_.cover(paths_to_watch(machine_.root(), validation, records()));
  }

  std::set<std::string> records() const {
    return {paths::current_config,
            paths::current_image,
            paths::settings,
            paths::force_file,
            store::records::pending,
            store::records::trial,
            machine_.transaction().journal_path(fsops::Transaction::Phase::undo)};
  }

  // What a look saw, in a form that is only compared.
  std::vector<std::string> sight_of(const Findings& findings) const {
    std::vector<std::string> sight;
    for (const auto& finding : findings) {
      if (!finding.path.empty()) sight.push_back(fmt::format("{} {}", to_string(finding.severity), finding.message));
    }
    for (const auto& path : records()) {
      const auto node = machine_.root().inspect(path);
      sight.push_back(fmt::format("{} {} {} {}", node.device, node.inode, node.size, node.modified_ns));
    }
    return sight;
  }

  void schedule_sweep() {
    is_sweep_due_ = false;
    sweep_timer_ = loop::Source::after(sweep_interval, [this] { is_sweep_due_ = true; });
  }

  // It takes no lock and reports nothing. News only leads to a check, which does both, and may cost API requests.
  bool sweep_finds_news() {
    schedule_sweep();
    if (!checked_) return false;
    try {
      const auto plan = validate(plan::Check::paths);
      // A mount puts other directories in the place of the watched ones.
      const bool has_new_watches = cover(plan);
      const auto earlier = std::exchange(sight_, sight_of(plan.findings));
      return has_new_watches || earlier != sight_;
    } catch (const std::exception&) {
      return true;
    }
  }

  const host::Machine& machine_;
  PathWatch paths_;
  Attribution attribution_;
  Debounce debounce_;
  std::optional<loop::Source> timer_;
  bool is_time_to_look_ = false;
  std::optional<plan::Target> checked_;
  std::vector<std::string> sight_;
  loop::Source sweep_timer_;
  bool is_sweep_due_ = false;
};

}  // namespace

std::unique_ptr<Watch> make_watch(const host::Machine& machine, Watch::Writers writers) {
  return std::make_unique<RealWatch>(machine, writers);
}

}  // namespace mcd::drift
