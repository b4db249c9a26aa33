#pragma once

#include <cerrno>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "daemon/plan/writers/last_write.hpp"
#include "fsops/error.hpp"

namespace mcd::doctor {

// Something wrong with a node, and the way out. No field ever holds file content.
struct Problem {
  std::string check;
  std::string path;  // Empty when it is about none.
  std::string message;
  std::string remedy;
  bool is_warning = false;                // The node is healthy all the same.
  std::optional<plan::LastWrite> change;  // Of drift.
};

using Problems = std::vector<Problem>;

// Runs one check. When that throws, `problem` is added with the error as its message, and the others can go on.
template <typename Check>
bool attempt(Problems& problems, Problem problem, Check check) {
  try {
    check();
    return true;
  } catch (const fsops::Error& error) {
    problem.message = error.what();
    if (error.code() == EACCES) problem.remedy = "run this command as root";
  } catch (const std::runtime_error& error) {
    problem.message = error.what();
  }
  problems.push_back(std::move(problem));
  return false;
}

}  // namespace mcd::doctor
