#include "daemon/plan/written.hpp"

#include "daemon/plan/paths.hpp"
#include "daemon/plan/record_json.hpp"
#include "daemon/runtime/log.hpp"
#include "rendering/encoding.hpp"

namespace mcd::plan {

Written load_written(const fsops::Root& root) {
  try {
    const auto decode = +[](const nlohmann::json& record) { return record.at("paths").get<Written>(); };
    return load_record(root, paths::written, decode).value_or(Written());
  } catch (const std::runtime_error& error) {
    log::debug(error.what());
    return {};
  }
}

std::string encode(const Written& written) { return encode_record({{"paths", written}}); }

bool is_as_written(const fsops::Root& root, const Written& written, const std::string& path) {
  const auto digests = written.find(path);
  if (digests == written.end()) return false;
  const auto node = root.inspect(path);
  if (node.type != fsops::Type::file || node.size > fsops::Root::default_read_limit) return false;
  return std::ranges::count(digests->second, rendering::sha256_hex(root.read(path).value_or(""))) != 0;
}

}  // namespace mcd::plan
