#include <stdexcept>

#include "daemon/images/cri_messages.hpp"
#include "tests/fuzz/target.hpp"

using namespace mcd::images;

namespace {

void read_as_each(const CriAnswer& answer) {
  const auto attempt = [](const auto& read) {
    try {
      read();
    } catch (const std::runtime_error& error) {
      require_printable(error.what());
    }
  };
  attempt([&] { answer.presence(); });
  attempt([&] { answer.unpinned_images(); });
  attempt([&] { answer.images_in_use(); });
  attempt([&] { answer.expect_pulled(); });
  attempt([&] {
    const std::string store = answer.store();
    require(store.starts_with('/') && answer.body.find(store) != std::string_view::npos,
            "a store is a path in the body");
  });
}

}  // namespace

// The input is the headers, a NUL, and the body.
void fuzz(std::string_view input) {
  const std::string_view headers = input.substr(0, input.find('\0'));
  const std::string_view body = input.substr(std::min(input.size(), headers.size() + 1));
  read_as_each({headers, body});

  // Few mutations keep the length right, so the message also gets a frame that fits.
  const std::string_view message = body.substr(std::min<std::size_t>(body.size(), 5), 0xffff);
  std::string frame{0, 0, 0, static_cast<char>(message.size() >> 8), static_cast<char>(message.size())};
  read_as_each({"grpc-status: 0\r\n", frame.append(message)});
}
