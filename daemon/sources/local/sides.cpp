#include "daemon/sources/local/sides.hpp"

#include <algorithm>

#include "daemon/sources/local/overlay_content.hpp"
#include "rendering/fragments/kinds.hpp"

namespace mcd::local {
namespace {

// Overlays share most of their files.
Concerns concerns_in(const Repository& repository, const Topic& topic) {
  return [&, known = std::map<std::string, bool>()](const std::string& key) mutable {
    const auto [answer, is_new] = known.try_emplace(key);
    if (is_new) answer->second = topic.may_be_in(repository.file(key).bytes);
    return answer->second;
  };
}

// Of each overlay that may have any of the topic.
std::map<std::string, std::string> contents_in(const Repository& repository, const Topic& topic) {
  const Concerns concerns = concerns_in(repository, topic);
  std::map<std::string, std::string> contents;
  for (const auto& [key, reach] : repository.overlays()) {
    auto content = content_of(repository, reach, concerns);
    if (!content.empty()) contents[key] = std::move(content);
  }
  return contents;
}

void add_files_outside_overlays(const Topic& topic, Share& share) {
  const Repository& repository = share.repository;
  for (const auto& key : repository.loose_files()) share.add_file(key, topic);
  for (const auto& [chart, files] : repository.charts()) {
    for (const auto& key : files) share.add_file(key, topic);
  }
}

}  // namespace

void Share::add_file(const std::string& key, const Topic& topic) {
  const std::string& bytes = repository.file(key).bytes;
  if (!topic.may_be_in(bytes)) return;
  for (auto& object : fragments::documents_or_none(bytes)) {
    if (topic.is_one(object)) manifests.push_back({std::move(object), repository.name_of(key), key});
  }
}

void Share::add_overlay(Builder& builder, const std::string& overlay, const Topic& topic) {
  auto build = builder.build(overlay, topic.is_one);
  std::ranges::move(build.manifests, std::back_inserter(manifests));
  if (build.failure.empty()) return;
  // Only a source or an edit could have given it any.
  const auto& reach = repository.overlays().at(overlay);
  const Concerns concerns = concerns_in(repository, topic);
  if (!sources_of(repository, overlay, topic).empty() || std::ranges::any_of(reach.changers, std::cref(concerns)))
    unread.push_back({repository.name_of(overlay), 0, build.failure, content_of(repository, reach, concerns)});
}

std::vector<Manifest> sources_of(const Repository& repository, const std::string& overlay, const Topic& topic) {
  Share share{repository};
  for (const auto& key : repository.overlays().at(overlay).files) share.add_file(key, topic);
  return std::move(share.manifests);
}

Shares::Shares(Sides& sides, const Topic& topic) : before{sides.before.repository()}, after{sides.after.repository()} {
  add_files_outside_overlays(topic, before);
  add_files_outside_overlays(topic, after);
  auto old = contents_in(sides.before.repository(), topic);
  for (const auto& [overlay, content] : contents_in(sides.after.repository(), topic)) {
    const auto was = old.find(overlay);
    if (was == old.end() || was->second != content) {
      after.add_overlay(sides.after, overlay, topic);
    } else {
      unchanged.push_back(overlay);
      old.erase(was);
    }
  }
  for (const auto& [overlay, content] : old) before.add_overlay(sides.before, overlay, topic);
}

std::vector<fragments::Unread> Shares::differing(const Note& note) const {
  const auto unread_of = [&](const Share& share) {
    auto all = note(share.manifests, share.repository);
    all.insert(all.end(), share.unread.begin(), share.unread.end());
    return all;
  };
  return fragments::differing(unread_of(before), unread_of(after));
}

}  // namespace mcd::local
