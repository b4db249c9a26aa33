#include "daemon/secrets/files.hpp"

#include <string>
#include <utility>

#include "tests/support/catch.hpp"

namespace mcd::secrets {
namespace {

using File = std::pair<std::string, std::string>;

const std::string hex_token = "5d41402abc4b2a76b9719d911017c592";
const std::string some_uuid = "0f8fad5b-d9cb-469f-a165-70867728950e";

TEST_CASE("a generated token is secret in any alphabet, with or without a name") {
  const std::string token = GENERATE(as<std::string>(), hex_token, hex_token + hex_token, some_uuid, "5D41402ABC4B2A76",
                                     "JBSWY3DPEHPK3PXP", "k3j9x0qm2vb7hw5tz8rd4nfy", "qZxKvbTRwmPLdgHsyNcJ");
  const std::string before = GENERATE(as<std::string>(), "", "license = ", "10.0.0.1 ", "agent --join ",
                                      "curl https://example.test/ping/", "image@sha256:" + hex_token + " ");
  CAPTURE(before, token);
  CHECK(is_secret_file("/etc/app.conf", before + token + "\n"));
}

TEST_CASE("digests and identifiers are public") {
  const std::string line = GENERATE(
      as<std::string>(), "quay.io/a/b@sha256:" + hex_token + hex_token, hex_token + "  tool.tar.gz",
      "MD5 (a b c d) = " + hex_token, "checksum: " + hex_token, "echo '" + hex_token + " tool' | md5sum -c",
      "UUID=" + some_uuid + " /boot xfs defaults 0 0", "What=/dev/disk/by-uuid/" + some_uuid, "uuid=" + some_uuid,
      "luks-" + some_uuid + " UUID=" + some_uuid + " none", "\"tenantId\": \"" + some_uuid + "\"",
      "systemd.machine_id=" + hex_token, "rendered-worker-" + hex_token, "wwid 3" + hex_token,
      "/ostree/deploy/rhcos/deploy/" + hex_token + ".0", "# https://github.com/a/b/blob/" + hex_token + "/README",
      "fingerprint SHA256:nThbg6kXUpJWGl7E1IGOCspRomTxdCARLviKw6E5SY8", "Ciphers chacha20poly1305,curve25519sha256",
      "additionalimagestores = []", "family: DualStackIPv6Primary", "mask=ffffffffffffffff", "size=1000000000000000000",
      "10.0.0.1 node1 node1.example.test", "core:x:1000:1000:CoreOS:/var/home/core:/bin/bash",
      "authorization:\n  mode: Webhook", "fd00:1234:a:b::1");
  CAPTURE(line);
  CHECK_FALSE(is_secret_file("/etc/app.conf", line + "\n"));
  CHECK_FALSE(is_secret_file("/etc/machine-id", hex_token + "\n"));
}

TEST_CASE("a table of passwords is secret by its rows, its heading or its name") {
  const auto [path, content] = GENERATE(
      File{"/etc/a", "db.example.test:5432:app:me:swordfish"}, File{"/etc/a", "*:*:*:me:swordfish"},
      File{"/etc/a", "bmc admin Summer2024!"}, File{"/etc/a", "192.0.2.1 swordfish 3"},
      File{"/etc/a", "radius.example.test:1812 swordfish"},
      File{"/etc/a", "# server[:port] shared_secret timeout (s)\nradius swordfish 3"},
      File{"/etc/a", "host,user,password\nbmc,admin,swordfish"}, File{"/etc/a", "# user:password\nme:swordfish"},
      File{"/etc/a", "machine a\n  login me password swordfish"}, File{"/etc/a", "default login me password swordfish"},
      File{"/etc/a", "proxy_set_header X-Api-Key swordfish;"}, File{"/etc/pam_radius.conf", "radius swordfish"},
      File{"/etc/raddb/server", "radius swordfish"}, File{"/var/lib/pgsql/.pgpass", "swordfish"},
      File{"/etc/ppp/chap-secrets", "me * swordfish *"}, File{"/etc/postfix/sasl_passwd", "[mail] me:swordfish"},
      File{"/etc/pgbouncer/userlist.txt", "\"me\" \"swordfish\""}, File{"/etc/passwd-s3fs", "me:swordfish"});
  CAPTURE(path, content);
  CHECK(is_secret_file(path, content + "\n"));
}

TEST_CASE("a file that is named for its secret is secret") {
  const auto [path, content] = GENERATE(
      File{"/etc/db-password", "swordfish"}, File{"/etc/password-admin", "correct horse battery"},
      File{"/etc/token.txt", "1234"}, File{"/etc/secrets-prod.yaml", "db: swordfish"}, File{"/etc/a.key", "#swordfish"},
      File{"/etc/secret-db.env", "DB=swordfish"}, File{"/etc/token-ci.conf", "value = sw0rdfish"},
      File{"/etc/shadow", "core:!!:19000::::::"}, File{"/etc/ceph/keyring", "[client]\nkey = swordfish"},
      File{"/etc/pam.d/password-auth", "auth required pam_x.so secret=swordfish"});
  CAPTURE(path, content);
  CHECK(is_secret_file(path, content + "\n"));
}

TEST_CASE("a file whose name only mentions secrets is public") {
  const auto [path, content] = GENERATE(
      File{"/etc/pam.d/password-auth", "password requisite pam_pwquality.so local_users_only"},
      File{"/etc/authselect/password-auth", "auth sufficient pam_unix.so nullok"},
      File{"/etc/ssh/sshd_config.d/40-disable-passwords.conf", "PasswordAuthentication no"},
      File{"/etc/systemd/system/refresh-token.service", "[Service]\nExecStart=/bin/refresh now"},
      File{"/usr/local/bin/rotate-secret", "#!/bin/sh\nexec rotate"},
      File{"/etc/ecr-credential-provider.yaml", "apiVersion: v1"}, File{"/etc/tokenizer.conf", "model x2"},
      File{"/etc/audit/rules.d/30-shadow.rules", "-w /etc/shadow -p wa -k identity"},
      File{"/etc/password-quality.conf", "# Ours\nminlen = 12\nclasses = mixed"}, File{"/etc/token-bucket", "rate=10"},
      File{"/etc/apt/keyrings/archive-keyring.gpg", "\x99\x02x"}, File{"/etc/passwd", "root:x:0:0::/root:/bin/sh"},
      File{"/etc/pki/a.key", "-----BEGIN PUBLIC KEY-----\nZq7xK2mVw9\n-----END PUBLIC KEY-----"});
  CAPTURE(path, content);
  CHECK_FALSE(is_secret_file(path, content + "\n"));
}

}  // namespace
}  // namespace mcd::secrets
