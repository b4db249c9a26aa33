#include "daemon/images/pull_queue.hpp"

#include <algorithm>
#include <utility>

namespace mcd::images {
namespace {

using namespace std::chrono_literals;

constexpr int looks_at_once = 4;
constexpr int pulls_at_once = 5;
// A control plane's disk is etcd's too, so there it is one pull at a time, with this rest after each.
constexpr auto control_plane_rest = 1s;
// The tries come 1 and 2 s apart.
constexpr int failures_to_report = 3;
// It doubles each time that it runs out, since a slow pull looks like a hung one.
constexpr auto first_pull_timeout = 15min;
constexpr int most_doublings = 4;

constexpr const char* not_pinned =
    "CRI-O has it, but does not pin it; a later file in /etc/crio/crio.conf.d may set pinned_images, or CRI-O may have "
    "refused to reload";

std::string form_of(const ImageSet& set) { return set.uid + "/" + std::to_string(set.generation); }

}  // namespace

void PullQueue::Tries::fail(const Failure& failure, Time now) {
  using Cause = Failure::Cause;
  const std::chrono::seconds longest = failure.cause == Cause::node ? 30s : 5min;
  const auto doubled = 1s * (1 << std::min(failures++, 10));
  due = now + (failure.cause == Cause::space ? longest : std::min(doubled, longest));
  was_the_node = failure.cause == Cause::node;
  const bool is_no_blip = failure.cause == Cause::timeout || failure.cause == Cause::space;
  if (is_no_blip || failures >= failures_to_report || !error.empty()) error = failure.text;
}

void PullQueue::want(const std::vector<ImageSet>& sets, bool is_control_plane, Time now) {
  auto known = std::exchange(images_, {});
  const auto since = std::exchange(wanted_since_, {});
  for (const ImageSet& set : sets) {
    const auto earlier = since.find(form_of(set));
    wanted_since_[form_of(set)] = earlier != since.end() ? earlier->second : now;
    for (const std::string& name : set.images) {
      Image& image = images_[name] = known[name];
      if (image.state == Image::State::resting) image.tries.due = now;
    }
  }
  is_control_plane_ = is_control_plane;
  are_pins_in_force_ = false;
  pins_.due = now;
}

std::vector<std::string> PullQueue::images() const {
  std::vector<std::string> names;
  names.reserve(images_.size());
  for (const auto& entry : images_) names.push_back(entry.first);
  return names;
}

std::optional<PullQueue::Step> PullQueue::next(Time now) {
  using State = Image::State;
  if (!are_pins_in_force_) {
    if (!pins_.due || *pins_.due > now) return std::nullopt;
    pins_.due.reset();
    return Step{Step::Kind::pin};
  }
  int looks = 0;
  int pulls = 0;
  decltype(images_)::value_type* to_look_for = nullptr;
  decltype(images_)::value_type* to_pull = nullptr;
  for (auto& entry : images_) {
    const Image& image = entry.second;
    if (image.state == State::looking || image.state == State::confirming) ++looks;
    if (is_pulling(entry.first)) ++pulls;
    if (!image.tries.due || *image.tries.due > now) continue;
    auto& best = image.state == State::missing ? to_pull : to_look_for;
    if (best == nullptr || image.tries.failures < best->second.tries.failures) best = &entry;
  }
  if (to_look_for != nullptr && looks < looks_at_once) {
    auto& [name, image] = *to_look_for;
    image.state = image.state == State::pulled ? State::confirming : State::looking;
    image.tries.due.reset();
    return Step{Step::Kind::look, name};
  }
  if (to_pull == nullptr || pulls >= (is_control_plane_ ? 1 : pulls_at_once) || now < next_pull_) return std::nullopt;
  auto& [name, image] = *to_pull;
  image.state = State::pulling;
  image.tries.due.reset();
  return Step{Step::Kind::pull, name, first_pull_timeout * (1 << std::min(image.timeouts, most_doublings))};
}

std::optional<PullQueue::Time> PullQueue::next_time(Time now) const {
  std::optional<Time> first;
  const auto consider = [&](std::optional<Time> time) {
    if (time > now && (!first || time < first)) first = time;
  };
  consider(pins_.due);
  consider(next_pull_);
  for (const auto& entry : images_) consider(entry.second.tries.due);
  return first;
}

void PullQueue::pinned() {
  pins_ = {};
  are_pins_in_force_ = true;
  for (auto& entry : images_) entry.second.is_pinned = true;
}

void PullQueue::pin_failed(const std::string& text, Time now) {
  pins_.fail({Failure::Cause::node, text}, now);
  if (pins_.error.empty()) return;
  for (auto& entry : images_) entry.second.is_pinned = false;
}

void PullQueue::looked(const std::string& image, Presence presence, Time now) {
  Image& it = images_.at(image);
  if (presence == Presence::pinned) {
    it = {.is_pinned = it.is_pinned, .seen = now};
    return;
  }
  it.seen.reset();
  it.is_absent = true;
  const bool was_unpinned = std::exchange(it.was_unpinned, presence == Presence::unpinned);
  if (it.state == Image::State::confirming) {
    return failed(image,
                  {Failure::Cause::refusal,
                   it.was_unpinned ? not_pinned : "the container runtime pulled it, and yet does not have it"},
                  now);
  }
  // CRI-O takes a moment to reload. After that the name is at fault: it pins by the names under which an image was
  // pulled, so one that came by its tag needs a pull by its digest.
  if (it.was_unpinned && !was_unpinned) return failed(image, {Failure::Cause::node, not_pinned}, now);
  it.state = Image::State::missing;
  it.tries.due = now;
}

void PullQueue::began(const std::string& image) {
  Image& it = images_.at(image);
  it.state = Image::State::receiving;
  if (it.tries.was_the_node) it.tries.error.clear();
}

void PullQueue::pulled(const std::string& image, Time now) {
  Image& it = images_.at(image);
  it.state = Image::State::pulled;
  it.tries.due = now;
  if (is_control_plane_) next_pull_ = now + control_plane_rest;
}

void PullQueue::failed(const std::string& image, const Failure& failure, Time now) {
  using State = Image::State;
  for (auto& [name, each] : images_) {
    const bool needs_space = each.state == State::missing || is_pulling(name);
    if (name != image && !(failure.cause == Failure::Cause::space && needs_space)) continue;
    if (is_pulling(name) && failure.cause == Failure::Cause::timeout) ++each.timeouts;
    each.state = State::resting;
    each.tries.fail(failure, now);
  }
}

bool PullQueue::is_pulling(const std::string& image) const {
  return images_.at(image).state == Image::State::pulling || has_begun(image);
}

bool PullQueue::has_begun(const std::string& image) const { return images_.at(image).state == Image::State::receiving; }

SetProgress PullQueue::progress_of(const ImageSet& set) const {
  const Time since = wanted_since_.at(form_of(set));
  SetProgress progress{.failed = set.refusals.size(), .total = set.images.size() + set.refusals.size()};
  if (!set.refusals.empty()) progress.error = set.refusals.front();
  for (const std::string& name : set.images) {
    const Image& image = images_.at(name);
    progress.lacks_any = progress.lacks_any || image.is_absent;
    if (image.is_pinned && image.seen >= since) {
      ++progress.ready;
    } else if (!pins_.error.empty()) {
      if (progress.failed++ == 0) progress.error = "cannot pin images: " + pins_.error;
    } else if (!image.tries.error.empty()) {
      if (progress.failed++ == 0)
        progress.error = (image.was_unpinned ? "cannot pin " : "cannot pull ") + name + ": " + image.tries.error;
    }
  }
  return progress;
}

}  // namespace mcd::images
