#include "daemon/doctor/archive.hpp"

#include <fmt/core.h>
#include <tar.h>

#include <cstdint>
#include <ctime>
#include <stdexcept>

#include "rendering/encoding.hpp"

namespace mcd::doctor {
namespace {

constexpr std::size_t tar_block = 512;

std::string tar_text(std::string text, std::size_t width) {
  if (text.size() >= width) throw std::length_error(fmt::format("the name {} is too long for a tar archive", text));
  text.resize(width);
  return text;
}

std::string tar_number(std::uint64_t number, std::size_t width) {
  std::string digits(width, '\0');
  for (auto i = width - 1; i > 0; --i, number /= 8) digits[i - 1] = static_cast<char>('0' + number % 8);
  return digits;
}

// POSIX's ustar layout.
std::string tar_header(const std::string& directory, const Member& member) {
  const auto start = tar_text(member.name, 100) + tar_number(0600, 8) + tar_number(0, 8) + tar_number(0, 8) +
                     tar_number(member.content.size(), 12) + tar_number(std::time(nullptr), 12);
  const auto rest = REGTYPE + tar_text("", 100) + tar_text(TMAGIC, TMAGLEN) + TVERSION + tar_text("root", 32) +
                    tar_text("root", 32) + tar_number(0, 8) + tar_number(0, 8) + tar_text(directory, 155 + 12);
  const auto with_blank_checksum = start + std::string(8, ' ') + rest;
  std::uint64_t checksum = 0;
  for (const unsigned char byte : with_blank_checksum) checksum += byte;
  return start + tar_number(checksum, 7) + " " + rest;
}

}  // namespace

std::string make_archive(const std::string& directory, const std::vector<Member>& members) {
  std::string tar;
  for (const auto& member : members) {
    tar.append(tar_header(directory, member)).append(member.content);
    tar.append((tar_block - tar.size() % tar_block) % tar_block, '\0');
  }
  return rendering::gzipped(tar.append(2 * tar_block, '\0'));
}

}  // namespace mcd::doctor
