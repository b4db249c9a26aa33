#include "fsops/error.hpp"

#include <cstring>

namespace mcd::fsops {

void fail(std::string_view operation, std::string_view path, int code) {
  throw Error("cannot " + std::string(operation) + " " + std::string(path) + ": " + std::strerror(code), code);
}

}  // namespace mcd::fsops
