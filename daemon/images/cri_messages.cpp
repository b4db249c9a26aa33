#include "daemon/images/cri_messages.hpp"

#include <initializer_list>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>

#include "daemon/runtime/text.hpp"
#include "daemon/secrets/scrubber.hpp"

namespace mcd::images {
namespace {

// A byte that says "not compressed", and the length, big-endian.
constexpr std::size_t frame_prefix = 5;

std::string framed(const std::string& message) {
  std::string frame(1, '\0');
  for (int shift = 24; shift >= 0; shift -= 8) frame += static_cast<char>(message.size() >> shift);
  return frame + message;
}

std::string field(protozero::pbf_tag_type number, std::string_view bytes) {
  std::string encoded;
  protozero::pbf_writer(encoded).add_bytes(number, bytes.data(), bytes.size());
  return encoded;
}

[[noreturn]] void refuse_answer(const std::string& cause) {
  throw std::runtime_error("the container runtime's answer " + cause);
}

// HTTP/2 has names in lower case.
std::string header_in(std::string_view headers, const std::string& name) {
  for (const std::string& line : text::split(headers, '\n')) {
    if (line.starts_with(name + ":")) return std::string(text::trimmed(line.substr(name.size() + 1)));
  }
  return "";
}

std::string_view message_of(const CriAnswer& answer) {
  const std::string status = header_in(answer.headers, "grpc-status");
  if (status.empty()) refuse_answer("has no gRPC status");
  if (status != "0") {
    const std::string cause = secrets::percent_decoded(header_in(answer.headers, "grpc-message"));
    throw std::runtime_error(text::printable(cause.empty() ? "gRPC status " + status : cause));
  }
  if (answer.body.size() < frame_prefix || answer.body.front() != '\0') refuse_answer("is no plain gRPC message");
  std::size_t size = 0;
  for (const unsigned char byte : answer.body.substr(1, frame_prefix - 1)) size = size << 8 | byte;
  if (size != answer.body.size() - frame_prefix) refuse_answer("is not of the length that it declares");
  return answer.body.substr(frame_prefix);
}

using protozero::pbf_wire_type;

template <typename Visit>
void for_each_field(std::string_view message, protozero::pbf_tag_type number, pbf_wire_type type, Visit visit) {
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next(number, type);) visit(reader);
  } catch (const protozero::exception& error) {
    refuse_answer(std::string("is not protobuf: ") + error.what());
  }
}

std::vector<std::string_view> fields_at(std::string_view message, protozero::pbf_tag_type number) {
  std::vector<std::string_view> fields;
  for_each_field(message, number, pbf_wire_type::length_delimited, [&](protozero::pbf_reader& reader) {
    const auto view = reader.get_view();
    fields.emplace_back(view.data(), view.size());
  });
  return fields;
}

// Follows the first field of each number in turn. Empty when one is missing.
std::string_view field_at(std::string_view message, std::initializer_list<protozero::pbf_tag_type> numbers) {
  for (const auto number : numbers) {
    const auto fields = fields_at(message, number);
    if (fields.empty()) return {};
    message = fields.front();
  }
  return message;
}

std::uint64_t number_at(std::string_view message, protozero::pbf_tag_type number) {
  std::uint64_t value = 0;
  for_each_field(message, number, pbf_wire_type::varint, [&](auto& reader) { value = reader.get_uint64(); });
  return value;
}

// The fields of an Image.
constexpr protozero::pbf_tag_type image_id = 1;
constexpr protozero::pbf_tag_type image_size = 4;
constexpr protozero::pbf_tag_type image_pinned = 8;

}  // namespace

// {image: {image}}
std::string status_request(std::string_view image) { return framed(field(1, field(1, image))); }

// {image: {image}, auth: {username, password, server_address}}
std::string pull_request(std::string_view image, const std::optional<Login>& login) {
  std::string message = field(1, field(1, image));
  if (login) {
    // Without an address, containerd offers the password to the registry's mirrors too. It knows Docker Hub by the
    // name that it connects to.
    const std::string host(registry_of(image));
    const std::string address = "https://" + (host == "docker.io" ? "registry-1.docker.io" : host);
    message += field(2, field(1, login->user) + field(2, login->password) + field(4, address));
  }
  return framed(message);
}

std::string empty_request() { return framed(""); }

// {image}
Presence CriAnswer::presence() const {
  const auto image = field_at(message_of(*this), {1});
  if (field_at(image, {image_id}).empty()) return Presence::absent;
  return number_at(image, image_pinned) != 0 ? Presence::pinned : Presence::unpinned;
}

// {images: []}
std::map<std::string, std::uint64_t> CriAnswer::unpinned_images() const {
  std::map<std::string, std::uint64_t> sizes;
  for (const auto image : fields_at(message_of(*this), 1)) {
    if (number_at(image, image_pinned) == 0) sizes.emplace(field_at(image, {image_id}), number_at(image, image_size));
  }
  return sizes;
}

// {containers: [{image: {image}, image_ref, image_id}]}
std::set<std::string> CriAnswer::images_in_use() const {
  std::set<std::string> names;
  for (const auto container : fields_at(message_of(*this), 1)) {
    for (const auto name : {field_at(container, {4, 1}), field_at(container, {5}), field_at(container, {10})})
      names.emplace(name);
  }
  return names;
}

// {image_ref}
void CriAnswer::expect_pulled() const {
  if (field_at(message_of(*this), {1}).empty()) refuse_answer("names no image");
}

// {image_filesystems: [{fs_id: {mountpoint}}]}
std::string CriAnswer::store() const {
  std::string path(field_at(message_of(*this), {1, 2, 1}));
  if (!path.starts_with('/') || text::printable(path) != path) refuse_answer("names no directory of images");
  return path;
}

}  // namespace mcd::images
