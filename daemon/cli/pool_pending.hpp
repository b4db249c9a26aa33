#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/pool/pending.hpp"

// The part of `pool`'s report that says what is pending. It shows no file's content.
namespace mcd::cli {

void print_pending(const pool::Pending& pending);
nlohmann::json pending_json(const pool::Pending& pending);

}  // namespace mcd::cli
