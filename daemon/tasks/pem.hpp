#pragma once

#include <openssl/x509.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace mcd::tasks {

struct Certificate {
  std::string pem;
  std::unique_ptr<X509, decltype(&X509_free)> parsed;

  bool operator==(const Certificate& other) const { return X509_cmp(parsed.get(), other.parsed.get()) == 0; }
  bool matches_key(std::string_view key_pem) const;
};

struct PemBundle {
  std::vector<Certificate> certificates;
  bool has_malformed = false;  // A block is marked as a certificate and is none.
};

PemBundle certificates_in(std::string_view text);

}  // namespace mcd::tasks
