#include "daemon/tasks/pem.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <array>

namespace mcd::tasks {
namespace {

// Null when `read` fails.
template <typename Read>
auto read_pem(std::string_view pem, Read read) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                        BIO_free);
  std::array<char, 1> no_password{};  // So that OpenSSL never prompts for one.
  auto* object = read(input.get(), nullptr, nullptr, no_password.data());
  ERR_clear_error();  // libcurl reads the same queue.
  return object;
}

}  // namespace

bool Certificate::matches_key(std::string_view key_pem) const {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(read_pem(key_pem, PEM_read_bio_PrivateKey),
                                                                EVP_PKEY_free);
  const bool matches = key && X509_check_private_key(parsed.get(), key.get()) == 1;
  ERR_clear_error();
  return matches;
}

PemBundle certificates_in(std::string_view text) {
  constexpr std::string_view first_line = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view last_line = "-----END CERTIFICATE-----";
  PemBundle bundle;
  for (auto end = text.find(last_line); end != std::string_view::npos; end = text.find(last_line)) {
    const auto block = text.substr(0, end + last_line.size());
    text.remove_prefix(block.size());
    std::string pem = std::string(block.substr(std::min(block.rfind(first_line), end))) + "\n";
    if (X509* parsed = read_pem(pem, PEM_read_bio_X509)) {
      bundle.certificates.push_back({std::move(pem), {parsed, X509_free}});
    } else {
      bundle.has_malformed = true;
    }
  }
  return bundle;
}

}  // namespace mcd::tasks
