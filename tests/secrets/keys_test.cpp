#include "daemon/secrets/keys.hpp"

#include "tests/support/catch.hpp"

using namespace mcd::secrets;
using Logins = std::set<std::string>;

TEST_CASE("a pull secret's logins are its values that let someone in") {
  CHECK(logins_of_pull_secret(
            R"({"auths":{"a":{"auth":"YTpi","email":"e"},"b":{"username":"u", "password" : "p w"}}})") ==
        Logins{"YTpi", "p w"});
  CHECK(logins_of_pull_secret(R"({"auths":{"a":{"auth":""}}})").empty());
  CHECK(logins_of_pull_secret("\n").empty());
  CHECK(logins_of_pull_secret("not JSON\n") == Logins{"not JSON"});
}

TEST_CASE("a pull secret is found inside other text, but a template for one is not") {
  CHECK(holds_pull_secret(R"(echo "{\"auths\":{\"a\":{\"auth\":\"YTpi\"}}}" >auth.json)"));
  CHECK_FALSE(holds_pull_secret(R"(echo "{\"auths\":{\"a\":{\"auth\":\"$TOKEN\"}}}")"));
  CHECK_FALSE(holds_pull_secret(R"({"auths":{}})"));
  CHECK_FALSE(holds_pull_secret(R"({"auth":"basic"})"));
}

TEST_CASE("a private key is found by its body, and not by a mention") {
  const std::string armour = " PRIVATE KEY-----";
  CHECK(holds_private_key("-----BEGIN OPENSSH" + armour + "\nb3BlbnNzaC1rZXk\n"));
  CHECK(holds_private_key("-----BEGIN RSA" + armour + "\r\nProc-Type: 4,ENCRYPTED\r\n"));
  CHECK(holds_private_key(R"({"private_key": "-----BEGIN)" + armour + R"(\nMIIEvQ"})"));
  CHECK(holds_private_key("[Interface]\nPrivateKey = " + std::string(43, 'a') + "=\n"));
  CHECK_FALSE(holds_private_key("grep -q -- '-----BEGIN" + armour + "' $file\n"));
  CHECK_FALSE(holds_private_key("-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"));
  CHECK_FALSE(holds_private_key("private-key=/etc/pki/wifi.key\nclient-key-data: ${KEY}\n"));
}
