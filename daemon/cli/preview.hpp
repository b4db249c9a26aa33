#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "daemon/cli/options.hpp"
#include "daemon/plan/plan.hpp"
#include "daemon/update/machine.hpp"

namespace mcd::cli {

class Request;

// Prints the plan that `converge` would run with the same arguments, and writes nothing.
ExitCode preview(const update::Machine& machine, const Options& options, const std::function<plan::Plan()>& make_plan,
                 const Request* request = nullptr);

// With the sources and the advice of the `request`, which may be null.
nlohmann::json requested_plan_json(const plan::Plan& plan, const std::vector<update::KeptEdit>& edits,
                                   const Request* request);

void print_no_change(const Options& options, const plan::Plan& plan);

}  // namespace mcd::cli
