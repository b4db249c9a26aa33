#include "fsops/fingerprints.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <sstream>

#include "fsops/root.hpp"

namespace mcd::fsops {

std::string fingerprint_of(std::string_view content) {
  return fmt::format("{} crc {}", content.size(),
                     crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size()));
}

std::string fingerprint_of(const Node& node) {
  return node.type == Type::link ? fingerprint_of(node.target) : fmt::format("{} time {}", node.size, node.modified_ns);
}

bool has_fingerprint(const Place& place, const std::string& fingerprint) {
  const Node node = place.inspect();
  if (fingerprint == fingerprint_of(node)) return true;
  if (node.type != Type::file || !fingerprint.starts_with(fmt::format("{} crc ", node.size))) return false;
  const Fd file = open_file_at(place.directory, place.name, place.path, node);
  return file && fingerprint == fingerprint_of(read_all(file.get(), place.path, Root::default_read_limit));
}

std::string encode_fingerprints(const std::vector<std::string>& fingerprints) {
  std::string text;
  for (const auto& fingerprint : fingerprints) text.append(fingerprint).append("\n");
  return text;
}

std::vector<std::string> load_fingerprints(const Fd& stage, std::size_t count) {
  std::vector<std::string> fingerprints(count);
  const Fd file = stage ? open_file_at(stage.get(), fingerprints_name, fingerprints_name) : Fd();
  if (!file) return fingerprints;
  std::istringstream lines(read_all(file.get(), fingerprints_name, Root::default_read_limit));
  for (auto& fingerprint : fingerprints) std::getline(lines, fingerprint);
  return fingerprints;
}

}  // namespace mcd::fsops
