#include "fsops/journal.hpp"

#include <zlib.h>

#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "tests/fuzz/target.hpp"

using namespace mcd::fsops;

namespace {

void require_confined(const std::string& path) {
  const auto names = components_of(path);
  require(path.starts_with('/') && !names.empty() && std::find(names.begin(), names.end(), "..") == names.end(),
          "a path stays beneath the root");
}

void decode(std::string_view text) {
  Journal journal;
  try {
    journal = decode_journal(text);
  } catch (const Error& error) {
    return require_printable(error.what());
  }
  for (const auto& stage : journal.stages) {
    require_confined(stage);
    require(name_of(stage) == stage_name, "recovery deletes nothing but stages");
  }
  for (const auto& record : journal.records) {
    require_confined(record.path);
    require(record.stage < journal.stages.size(), "a step has a stage");
  }
  require(decode_journal(encode_journal(journal)) == journal, "a journal round-trips");
}

}  // namespace

void fuzz(std::string_view input) {
  decode(input);
  // Mutation never finds a matching checksum, so the input is also tried as a body.
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(input.data()), input.size());
  decode(std::string(input) + "end " + std::to_string(checksum) + "\n");
}
