#include "daemon/images/cri_messages.hpp"
#include "daemon/images/free_space.hpp"
#include "daemon/images/logins.hpp"
#include "daemon/images/pin_file.hpp"
#include "rendering/encoding.hpp"
#include "tests/support/catch.hpp"

namespace mcd::images {
namespace {

using namespace std::string_literals;

constexpr auto succeeded = "HTTP/2 200\r\ncontent-type: application/grpc\r\n\r\ngrpc-status: 0\r\n";

std::string in_frame(const std::string& message) { return "\0\0\0\0"s + static_cast<char>(message.size()) + message; }

std::string user_for(const std::string& image, const std::vector<std::string>& keys) {
  std::string secret = R"({"auths": {"other.example": {"auth": "!"})";
  for (const auto& key : keys) {
    const std::string user = std::to_string(&key - keys.data());
    secret += R"(, ")" + key + R"(": {"auth": ")" + rendering::encode_base64(user + ":pass:word") + R"("})";
  }
  const auto login = login_for(image + "@sha256:0", secret + "}}");
  if (!login) return "nobody";
  CHECK(login->password == "pass:word");
  return keys.at(std::stoul(login->user));
}

TEST_CASE("a login is that of the nearest scope on the image's own registry") {
  CHECK(user_for("r.example/a/b", {"r.example", "r.example/a", "r.example/a/b"}) == "r.example/a/b");
  CHECK(user_for("r.example/a/bc", {"r.example", "r.example/a", "r.example/a/b"}) == "r.example/a");
  CHECK(user_for("r.example/ab/c", {"r.example", "r.example/a"}) == "r.example");
  CHECK(user_for("r.example:5000/a", {"r.example", "example:5000", "r.example:500"}) == "nobody");
  CHECK(user_for("r.example.net/r.example/a", {"r.example", "r.example/a"}) == "nobody");
  CHECK(user_for("docker.io/library/a", {"https://index.docker.io/v1/"}) == "https://index.docker.io/v1/");
  CHECK(login_for("r.example/a", R"({"auths": {"r.example": {"username": "u", "password": "p"}}})")->password == "p");
  CHECK_FALSE(login_for("r.example/a", "\n"));
  CHECK_FALSE(login_for("r.example/a", R"({"auths": []})"));
}

TEST_CASE("a malformed pull secret is named and not quoted") {
  CHECK_THROWS_WITH(login_for("r.example/a", "hunter2"), "/var/lib/kubelet/config.json: expected a JSON object");
  CHECK_THROWS_WITH(login_for("r.example/a", R"({"auths": {"r.example": {"auth": "hunter2!"}}})"),
                    R"(/var/lib/kubelet/config.json: auths: "r.example": auth: expected USER:PASSWORD in base64)");
}

TEST_CASE("an answer gives its field, past those that are unknown") {
  CHECK(CriAnswer{succeeded, in_frame("\x12\x01z\x0a\x05\x20\x07\x0a\x01z")}.presence() == Presence::unpinned);
  CHECK(CriAnswer{succeeded, in_frame("\x0a\x05\x0a\x01z\x40\x01")}.presence() == Presence::pinned);
  CHECK(CriAnswer{succeeded, in_frame("")}.presence() == Presence::absent);
  CHECK(CriAnswer{succeeded, in_frame("\x0a\x08\x08\x01\x12\x04\x0a\x02/v")}.store() == "/v");
  CHECK_NOTHROW(CriAnswer{succeeded, in_frame("\x0a\x01z")}.expect_pulled());
}

TEST_CASE("an answer that is not plainly a success is a failure") {
  const auto pulled = [](const std::string& headers, const std::string& body) {
    CriAnswer{headers, body}.expect_pulled();
  };
  const std::string good = in_frame("\x0a\x01z");
  CHECK_THROWS_WITH(pulled("grpc-status: 5\r\ngrpc-message: not%20found%1b\r\n", ""), "not found\\x1b");
  CHECK_THROWS_WITH(pulled("grpc-status: 2\r\n", good), "gRPC status 2");
  CHECK_THROWS_WITH(pulled("HTTP/2 200\r\n", good), "the container runtime's answer has no gRPC status");
  CHECK_THROWS_WITH(pulled(succeeded, in_frame("")), "the container runtime's answer names no image");
  for (const auto& body : {""s, good + "z", good.substr(0, 7), "\1" + good.substr(1), in_frame("\x0a\x7fz")}) {
    CHECK_THROWS_AS(pulled(succeeded, body), std::runtime_error);
  }
  CHECK_THROWS(CriAnswer{succeeded, in_frame("\x0a\x05\x12\x03\x0a\x01v")}.store());
}

TEST_CASE("pulls stop short of the kubelet's eviction threshold, on a disk of any size") {
  CHECK(lack_of_room({.free = 160, .total = 1000}, "/v").empty());
  CHECK(lack_of_room({.free = 110, .total = 1000, .collectable = 50}, "/v").empty());
  CHECK_FALSE(lack_of_room({.free = 110, .total = 1000, .collectable = 49}, "/v").empty());
  CHECK_FALSE(lack_of_room({.free = 109, .total = 1000, .collectable = 500}, "/v").empty());
  CHECK_FALSE(lack_of_room({.free = 159, .total = 1000}, "/v").empty());
  CHECK_FALSE(lack_of_room({.free = 100ULL << 30, .total = 1ULL << 40}, "/v").empty());
}

TEST_CASE("the drop-in has upstream's layout") {
  CHECK(pin_file_for({"a", "b"}) == "[crio]\n  [crio.image]\n    pinned_images = [\"a\", \"b\"]\n");
  CHECK(pin_file_for({}).empty());
}

}  // namespace
}  // namespace mcd::images
