#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

namespace mcd::fsops {

// An owned file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// In each of these, `name` is only for messages.

// Throws with EFBIG past `limit` bytes.
std::string read_all(int fd, std::string_view name, std::size_t limit);
void write_all(int fd, std::string_view name, std::string_view bytes);
// A failure is final: the kernel may have dropped the dirty pages, so a second fsync proves nothing.
void flush(int fd, std::string_view name);

}  // namespace mcd::fsops
