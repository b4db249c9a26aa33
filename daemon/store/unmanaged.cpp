#include "daemon/store/unmanaged.hpp"

#include "daemon/plan/paths.hpp"
#include "daemon/plan/written.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/store/steps.hpp"
#include "fsops/durable.hpp"
#include "rendering/encoding.hpp"

namespace mcd::store {
namespace {

void save_written(const fsops::Root& root, const plan::Written& written) {
  fsops::make_closed_directory(root, paths::own_directory);
  // An update may be writing in that directory, since these changes do not wait for its lock.
  fsops::write_file_beside_others(root, paths::written, plan::encode(written), fsops::owned_by_us(0600));
}

void keep_unless_written(const fsops::Root& root, const plan::Written& written, const std::string& path) {
  const auto type = root.inspect(path).type;
  if (type == fsops::Type::absent || type == fsops::Type::directory || plan::is_as_written(root, written, path)) return;
  fsops::make_closed_directory(root, paths::own_directory);
  fsops::Aside store(root, paths::edits);
  log::warn(describe(store.keep(path)));
  store.prune();
}

}  // namespace

bool write_unmanaged(const fsops::Root& root, const std::string& path, std::string_view content,
                     const fsops::Metadata& metadata) {
  const auto node = root.inspect(path, fsops::Follow::all);
  const bool differs = node.type != fsops::Type::file || node.size != content.size() || root.read(path) != content;
  auto written = plan::load_written(root);
  if (differs) keep_unless_written(root, written, path);

  // The record comes first and keeps the digest before, so that it is right on either side of a crash. A full /var must
  // not stop a certificate, and without the record the agent only keeps one copy too many.
  auto& digests = written[path];
  if (auto digest = rendering::sha256_hex(content); digests.empty() || digests.back() != digest) {
    if (digests.size() > 1) digests.erase(digests.begin(), digests.end() - 1);
    digests.push_back(std::move(digest));
    log::warn_on_failure("record what was written to " + path, [&] { save_written(root, written); });
  }
  if (differs) fsops::write_file(root, path, content, metadata);
  return differs;
}

void remove_unmanaged(const fsops::Root& root, const std::string& path) {
  if (root.inspect(path).type == fsops::Type::directory) return;
  auto written = plan::load_written(root);
  keep_unless_written(root, written, path);
  fsops::remove_tree(root, path);
  if (written.erase(path) != 0) save_written(root, written);
}

}  // namespace mcd::store
