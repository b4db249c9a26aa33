#include "daemon/images/puller.hpp"

#include <algorithm>
#include <utility>

#include "daemon/images/free_space.hpp"
#include "daemon/images/pin_file.hpp"
#include "daemon/os/programs.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/pull_secrets.hpp"

namespace mcd::images {
namespace {

using Step = PullQueue::Step;

constexpr auto space_interval = std::chrono::milliseconds(500);
constexpr std::size_t longest_error = 2000;

PullQueue::Time time_now() { return std::chrono::steady_clock::now(); }

}  // namespace

void Puller::want(const std::vector<ImageSet>& sets, bool is_control_plane) {
  queue_.want(sets, is_control_plane, time_now());
  std::erase_if(calls_, [&](const auto& call) { return !queue_.wants(call.first); });
  has_news_ = true;
}

bool Puller::run() {
  if (!has_news_) return false;
  const auto now = time_now();
  while (const auto step = queue_.next(now)) {
    if (step->kind == Step::Kind::pin) write_pins();
    if (step->kind == Step::Kind::look) look(*step);
    if (step->kind == Step::Kind::pull) survey_store(*step);
  }
  // The loop turns while CRI-O reloads, and the steps above have dealt with that news too, so it is cleared only now.
  has_news_ = false;
  timer_ = {};
  if (const auto due = queue_.next_time(now)) {
    const auto wait = std::max(std::chrono::ceil<loop::Duration>(*due - time_now()), loop::Duration::zero());
    timer_ = loop::Source::after(wait, [this] { has_news_ = true; });
  }
  return true;
}

void Puller::write_pins() {
  try {
    pin(machine_, queue_.images());
    queue_.pinned();
    pin_error_.clear();
  } catch (const std::exception& error) {
    if (std::exchange(pin_error_, error.what()) != error.what()) log::info("waiting to pin images: " + pin_error_);
    queue_.pin_failed(pin_error_, time_now());
  }
}

void Puller::call(const Step& step, const char* method, std::string request,
                  std::function<void(const CriAnswer&)> answered) {
  calls_[step.image] =
      runtime_.call(method, std::move(request), step.timeout, std::move(answered),
                    [this, image = step.image](Failure failure) { failed(image, std::move(failure)); });
}

void Puller::look(const Step& step) {
  call(step, "ImageStatus", status_request(step.image), [this, image = step.image](const CriAnswer& answer) {
    queue_.looked(image, answer.presence(), time_now());
    ended(image);
  });
}

void Puller::survey_store(const Step& step) {
  const Step asking{step.kind, step.image};
  if (store_.empty()) {
    return call(asking, "ImageFsInfo", empty_request(), [this, step](const CriAnswer& answer) {
      store_ = answer.store();
      survey_store(step);
    });
  }
  call(asking, "ListContainers", empty_request(), [this, step, asking](const CriAnswer& containers) {
    call(asking, "ListImages", empty_request(),
         [this, step, used = containers.images_in_use()](const CriAnswer& images) {
           collectable_ = 0;
           for (const auto& [id, size] : images.unpinned_images()) collectable_ += used.contains(id) ? 0 : size;
           pull(step);
         });
  });
}

std::string Puller::lack_of_room() const {
  auto space = space_at(machine_.root(), store_);
  space.collectable = collectable_;
  return images::lack_of_room(space, store_);
}

void Puller::pull(const Step& step) {
  const fsops::Root& root = machine_.root();
  std::string obstacle;
  std::optional<Login> login;
  try {
    obstacle = lack_of_room();
    if (obstacle.empty()) obstacle = objection_();
    if (obstacle.empty()) login = login_for(step.image, root.read(secrets::kubelet_pull_secret).value_or(""));
  } catch (const std::exception& error) {
    obstacle = error.what();
  }
  if (!obstacle.empty()) return failed(step.image, {Failure::Cause::node, obstacle});

  queue_.began(step.image);
  log::debug("pulling " + step.image);
  call(step, "PullImage", pull_request(step.image, login), [this, image = step.image](const CriAnswer& answer) {
    answer.expect_pulled();
    log::info("pulled " + image);
    queue_.pulled(image, time_now());
    ended(image);
  });
  watch_space();
}

// Nobody knows how large an image is until it is unpacked, so the disk is watched while it comes.
void Puller::watch_space() {
  if (std::exchange(is_watching_space_, true)) return;
  space_timer_ = loop::Source::after(space_interval, [this] {
    is_watching_space_ = false;
    for (const auto& each : calls_) {
      if (!queue_.has_begun(each.first)) continue;
      watch_space();
      const std::string lack = lack_of_room();
      if (!lack.empty()) failed(std::string(each.first), {Failure::Cause::space, lack});
      return;
    }
  });
}

void Puller::ended(const std::string& image) {
  calls_.erase(image);
  has_news_ = true;
}

void Puller::failed(const std::string& image, Failure failure) {
  if (failure.cause == Failure::Cause::refusal) {
    // gRPC has a code for this, but neither runtime uses it.
    if (failure.text.find("no space left on device") != std::string::npos) failure.cause = Failure::Cause::space;
    failure.text = text::truncated(os::program_scrubber(machine_.root(), image).scrubbed(failure.text), longest_error);
  }
  log::debug(image + ": " + failure.text);
  if (failure.cause == Failure::Cause::space) {
    std::erase_if(calls_, [&](const auto& call) { return queue_.is_pulling(call.first); });
  }
  queue_.failed(image, failure, time_now());
  ended(image);
}

}  // namespace mcd::images
