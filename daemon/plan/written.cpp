#include "daemon/plan/written.hpp"

#include <algorithm>

#include "daemon/plan/paths.hpp"
#include "daemon/plan/record_json.hpp"
#include "daemon/runtime/log.hpp"
#include "rendering/encoding.hpp"

namespace mcd::plan {
namespace {

void written_fields(Fields& io, Written& written) { io("paths", written); }

}  // namespace

Written load_written(const fsops::Root& root) {
  try {
    return load_record(root, paths::written, written_fields).value_or(Written());
  } catch (const std::runtime_error& error) {
    log::debug(error.what());
    return {};
  }
}

std::string encode(const Written& written) { return encode_record(written, written_fields); }

bool is_as_written(const fsops::Root& root, const Written& written, const std::string& path) {
  const auto digests = written.find(path);
  if (digests == written.end()) return false;
  const auto node = root.inspect(path);
  if (node.type != fsops::Type::file || node.size > fsops::Root::default_read_limit) return false;
  return std::ranges::count(digests->second, rendering::sha256_hex(root.read(path).value_or(""))) != 0;
}

}  // namespace mcd::plan
