#include "rendering/document.hpp"

#include <nlohmann/json.hpp>

#include "rendering/error.hpp"
#include "tests/fuzz/target.hpp"

using namespace mcd::rendering;

void fuzz(std::string_view input) {
  nlohmann::json document;
  try {
    document = parse_document(input, "input");
  } catch (const ConfigError& error) {
    return require_printable(error.what());
  }
  require(parse_document(document.dump(), "dump") == document, "a document survives being written as JSON");
}
