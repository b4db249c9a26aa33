#pragma once

#include <functional>
#include <memory>

namespace mcd::loop {

// Long work that its owner polls. It is written straight down, and pauses at each of its safe points. To destroy it
// cancels it: the safe point throws Stopped.
class Job {
 public:
  virtual ~Job() = default;
  // Whether what it waits for has happened.
  virtual bool has_news() const = 0;
  // If so, runs it up to its next safe point or its end.
  virtual void poll() = 0;
};

// The work may throw nothing but Stopped.
std::unique_ptr<Job> start_job(std::function<void()> work);

// For `wait`. Inside a job, this pauses it until `done` is true. Elsewhere it returns false at once.
bool pause_job_until(const std::function<bool()>& done);

}  // namespace mcd::loop
