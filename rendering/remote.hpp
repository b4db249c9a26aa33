#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rendering/ignition.hpp"

// Sources at http and https URLs. This decides what to ask for and checks the answer; a Fetcher does the I/O.
namespace mcd::rendering {

// What a config's `ignition` section says about fetching.
struct FetchSettings {
  std::vector<std::string> authorities;  // PEM bundles, trusted beside the system's.
  std::string http_proxy;
  std::string https_proxy;
  std::vector<std::string> no_proxy;
  std::int64_t answer_seconds = 10;  // 0 sets no limit, here and below.
  std::int64_t total_seconds = 0;
  bool operator==(const FetchSettings&) const = default;
};

// The URL and the headers are secrets.
struct Fetch {
  std::string url;
  std::vector<std::string> headers;  // "Name: value"
  FetchSettings settings;
  bool operator==(const Fetch&) const = default;
};

class Fetcher {
 public:
  virtual ~Fetcher() = default;
  // The body. Throws ConfigError with the bare cause.
  virtual std::string fetch(const Fetch& wanted) = 0;
};

// Whether it has a source that is no data: URL.
bool is_remote(const Value& resource);
// Whether its contents or one of its `append` items is.
bool has_remote_source(const Value& file);
// Refuses a remote source that no command would fetch.
void check_remote(const Field& resource);

// Fetches as Ignition does, with settings that change as configs are read. A failure is a fatal diagnostic, and nothing
// is fetched after it.
class RemoteReader {
 public:
  RemoteReader(Fetcher& fetcher, Diagnostics& diagnostics) : fetcher_(fetcher), diagnostics_(diagnostics) {}

  // Keeps the settings of a config, for as long as this object lasts.
  const Value* settings_of(const Value& config);
  // The merge of those applies from now on. Its CAs are not read until something is fetched.
  void use(std::vector<const Value*> settings) { pending_.push_back(std::move(settings)); }
  // Decompressed and verified.
  std::optional<std::string> read(const Field& resource, Reading& reading);
  // Gives the config the CAs that are in force, as data: URLs.
  void embed_authorities(Value& config);

  bool has_fetched() const { return has_fetched_; }

 private:
  void take_up_settings();
  std::optional<std::string> read_now(const Field& resource, Reading& reading);
  std::string read_authority(const Field& resource);

  Fetcher& fetcher_;
  Diagnostics& diagnostics_;
  std::deque<Value> kept_;
  std::vector<std::vector<const Value*>> pending_;
  FetchSettings settings_;
  std::map<std::string, std::string> authorities_;  // By source.
  MachineConfig unused_;
  Reading of_authorities_{.config = unused_};
  bool has_fetched_ = false;
  bool has_failed_ = false;
};

// Puts a data: URL in the place of each file's remote source, in a config that has been merged. `field` is at `config`.
// Returns whether anything was fetched.
bool embed_remote_files(Value& config, const Field& field, Fetcher& fetcher);

// Adds the files that still have a remote source to the config's `unfetched`, and marks their contents as unknown.
void note_unfetched_files(const Field& ignition, MachineConfig& config);

}  // namespace mcd::rendering
