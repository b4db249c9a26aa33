#include "daemon/images/cri_client.hpp"

#include <fmt/core.h>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"

namespace mcd::images {
namespace {

constexpr auto runtime_socket = "/var/run/crio/crio.sock";

}  // namespace

kube::Transfer CriClient::call(const std::string& method, std::string request, loop::Duration timeout,
                               std::function<void(const CriAnswer&)> answered, std::function<void(Failure)> failed) {
  // A socket's path has room for 107 bytes, so it starts at a descriptor, which stays open for as long as the call.
  const auto directory = std::make_shared<fsops::Fd>();
  auto done = [directory, method, timeout, answered = std::move(answered),
               failed = std::move(failed)](const kube::HttpResponse& response) {
    if (response.has_timed_out) {
      return failed({Failure::Cause::timeout,
                     fmt::format("the container runtime did not finish {} in {}", method, text::duration(timeout))});
    }
    if (response.error) {
      log::debug(response.error->what());
      return failed({Failure::Cause::node, fmt::format("the container runtime does not answer at {}", runtime_socket)});
    }
    try {
      answered({response.headers, response.body});
    } catch (const std::runtime_error& error) {
      failed({Failure::Cause::refusal, error.what()});
    }
  };
  try {
    const std::string socket = root_.resolve(runtime_socket, fsops::Follow::all);
    *directory = root_.open_physical_directory(fsops::parent_of(socket));
    if (!*directory) throw std::runtime_error("there is no " + fsops::parent_of(socket));
    if (!session_) session_.emplace();
    return session_->start(
        {.method = "POST",
         .url = fmt::format("http://localhost/runtime.v1.{}Service/{}",
                            method == "ListContainers" ? "Runtime" : "Image", method),
         .headers = {"Content-Type: application/grpc", "TE: trailers"},
         .body = std::move(request),
         .timeout = timeout,
         .grpc_socket = fmt::format("/proc/self/fd/{}/{}", directory->get(), fsops::name_of(socket))},
        done);
  } catch (const std::runtime_error& error) {
    return kube::Transfer::failed({kube::Error::Kind::network, error.what()}, done);
  }
}

}  // namespace mcd::images
