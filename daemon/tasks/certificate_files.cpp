#include "daemon/tasks/certificate_files.hpp"

#include "daemon/runtime/log.hpp"
#include "daemon/secrets/pull_secrets.hpp"
#include "daemon/store/unmanaged.hpp"

namespace mcd::tasks {

void CertificateFiles::write(Contents contents) {
  contents_ = std::move(contents);
  for (const auto& [path, content] : contents_) write_one(path, content);
  watch();
}

void CertificateFiles::restore_missing() {
  if (is_pausing_ || (!watch_.changed() && !must_look_)) return;
  watch_.forget();
  must_look_ = false;
  try {
    for (const auto& [path, content] : contents_) {
      if (host_.exists(path)) continue;
      log::warn(path + " was deleted");
      write_one(path, content);
      // Another program may delete it as fast as it comes back.
      pause(std::chrono::seconds(1));
    }
    watch();
  } catch (const std::runtime_error& error) {
    log::warn(std::string("cannot put a certificate back: ") + error.what());
    must_look_ = true;
    pause(std::chrono::minutes(1));
  }
}

void CertificateFiles::write_one(const std::string& path, const std::string& content) const {
  const auto node = host_.inspect(path, fsops::Follow::all);
  auto metadata = node.type == fsops::Type::file ? node.metadata : fsops::owned_by_us(0644);
  if (path == secrets::internal_pull_secret) metadata.mode &= 0700U;
  if (store::write_unmanaged(host_, path, content, metadata)) log::info("wrote " + path + " from the ControllerConfig");
}

void CertificateFiles::watch() {
  std::set<std::string> physical;
  for (const auto& [path, content] : contents_) physical.insert(host_.resolve(path));
  // A file may have gone just before its directory was watched.
  if (watch_.cover({.paths = std::move(physical)})) must_look_ = true;
}

void CertificateFiles::pause(loop::Duration duration) {
  is_pausing_ = true;
  timer_ = loop::Source::after(duration, [this] { is_pausing_ = false; });
}

}  // namespace mcd::tasks
