#include "daemon/secrets/credentials.hpp"

#include "daemon/secrets/scrubber.hpp"
#include "tests/support/catch.hpp"

namespace mcd::secrets {
namespace {

std::string found_in(const std::string& file) {
  std::string found;
  for (const auto credential : credentials_in(file, Reading::file)) found.append(credential).push_back('\n');
  return found;
}

TEST_CASE("a credential is found in each syntax that a node's files have") {
  const std::string file =
      GENERATE(as<std::string>(), "password: hunter2", "password:\n  hunter2\n", "password: |\n  hunter2\n",
               "passwords: x\ntoken:\n- hunter2\n", "  - name: DB_PASSWORD\n    value: hunter2\n",
               R"({"name": "API_TOKEN", "value": "hunter2"})", R"({"aadClientSecret": "hunter2"})",
               R"({"auths": {"r": {"auth": "hunter2"}}})", "ExecStart=/bin/login --password hunter2 --verbose",
               "ExecStart=/bin/login --password \\\n    hunter2", R"(["--token", "hunter2"])",
               "args:\n- --password\n- hunter2\n", "Environment=\"DB_PASS=hunter2\"", "export MYSQL_PWD='my hunter2'",
               "node.session.auth.password_in = hunter2", "[wifi-security]\npsk=hunter2", "wep-key0=hunter2",
               "PrivateKey = hunter2", "aws_secret_access_key = hunter2", "ldap_default_authtok = hunter2",
               "bindpw hunter2", "  auth_pass hunter2", "requirepass hunter2", "rocommunity hunter2 default",
               "machine example.test login me password hunter2", "# password hunter2\n", "%any %any : PSK \"hunter2\"",
               "<password>hunter2</password>", "//nas/share /mnt cifs user=me,pass=hunter2 0 0",
               "curl -u me:hunter2 example.test", "sshpass -p hunter2 ssh host", "skopeo inspect --creds me:hunter2",
               "echo 'core:hunter2' | chpasswd", "echo -n hunter2 | podman login --password-stdin",
               "subscription-manager register --activationkey=hunter2", "Authorization: Basic hunter2hunter2",
               "1 SHA1 HEX:hunter2hunter2", "key: hunter2hunter2hunter2", "'password' => 'hunter2'",
               "url = https://example.test/x?token=hunter2", "HTTP_PROXY=http://me:a/hunter2@proxy:80",
               "HTTP_PROXY=http://me:a#b@hunter2@proxy", "HTTP_PROXY=\"http://me:a hunter2@proxy\"");
  CAPTURE(file);
  CHECK(found_in(file).find("hunter2") != std::string::npos);
}

TEST_CASE("an HTTP header's credential is found in a file and in a message") {
  const std::string header =
      GENERATE(as<std::string>(), "Authorization: Basic bWU6cHc=", R"({"Authorization": "Basic bWU6cHc="})",
               "proxy_set_header Authorization \"Basic bWU6cHc=\";",
               "Proxy-Authorization:Basic bWU6cHc=", "AUTH=Basic bWU6cHc=", "HTTP_AUTHORIZATION='Bearer bWU6cHc='",
               "-H 'authorization: token bWU6cHc='", "Authorization: Splunk bWU6cHc=", "Authorization: bWU6cHc=",
               "Cookie: a=1; session=bWU6cHc=", R"(Authorization: Digest a="b", response="bWU6cHc=")");
  CAPTURE(header);
  CHECK(found_in(header).find("bWU6cHc") != std::string::npos);
  CHECK(without_credentials(header).find("bWU6cHc") == std::string::npos);
}

TEST_CASE("a credential with no name before it is found by its place") {
  const std::string file = GENERATE(
      as<std::string>(), "podman login -u me -p hunter2 quay.io", "mysql -uroot -phunter2", "ipmitool -P hunter2 power",
      "ldapsearch -D cn=x -w hunter2", "iscsiadm -n node.session.auth.password -v hunter2",
      "nmcli con mod w wifi-sec.psk hunter2", "neighbor 192.0.2.1 password hunter2", "createUser me SHA hunter2 AES",
      "com2sec me default hunter2", "trap2sink 192.0.2.1 hunter2", "stats auth admin:hunter2", " key-string hunter2",
      "netroot=iscsi:me:hunter2@192.0.2.1::::iqn", "DHHC-1:00:hunter2:", "https://example.test/x?sig=hunter2",
      R"(<property name="password" value="hunter2"/>)", "password = \"\"\"\nhunter2\n\"\"\"",
      "DSN=me:hunter2@tcp(db:3306)/x");
  CAPTURE(file);
  CHECK(found_in(file).find("hunter2") != std::string::npos);
}

TEST_CASE("a random word is a credential wherever it stands, but for in a certificate") {
  CHECK(found_in("192.0.2.1 Zq7xK2mVw9 3") == "Zq7xK2mVw9\n");
  CHECK(found_in("-----BEGIN CERTIFICATE-----\nZq7xK2mVw9\n-----END CERTIFICATE-----\ndb:me:p4Xq8LmZ2r") ==
        "p4Xq8LmZ2r\n");
  CHECK(found_in("Ipv6Address x86_64 enp0s31f6 S4EWNX0R123456 /etc/X11/xorg TLSv1.3 sha256:e3b0c44298fc1c149afb")
            .empty());
}

TEST_CASE("a proxy's password is found however it starts, in a file and in a message") {
  const std::string url = GENERATE(as<std::string>(), "http://me:123/hunter2@proxy:3128", "http://me:/hunter2@proxy",
                                   "http://me:$a/hunter2@proxy:3128", "me:hunter2@proxy:3128");
  CAPTURE(url);
  CHECK(found_in("HTTP_PROXY=" + url).find("hunter2") != std::string::npos);
  CHECK(without_credentials("HTTP_PROXY=" + url).find("hunter2") == std::string::npos);
}

TEST_CASE("what only speaks of credentials holds none") {
  const std::string file = GENERATE(
      as<std::string>(), "PasswordAuthentication no", "PermitEmptyPasswords no", "password required pam_unix.so",
      "password [success=1 default=ignore] pam_unix.so", "passwd: files sss", "PASS_MAX_DAYS 90",
      "# The password is read from a file.", "secret:\n  secretName: tls\n", "password:\nuser: me\n",
      "--token-file /etc/token", "--password-stdin --verbose", "PASSWORD=\"$(cat x)\"", "login --token \"$TOKEN\"",
      "tokenFile: token.txt", "key: node-role.kubernetes.io/master", "podman run -u 1000:1000 x",
      "automountServiceAccountToken: false", "https://example.test:5000/app@sha256:abc",
      "docker://example.test/app:tag@sha256:abc", "https://[::1]:443/x me@example.test", "authfile: auth.json",
      "IMAGE=app:tag@sha256:abc", "podman login -p \"$PASSWORD\" example.test", "After=a@b.service");
  CAPTURE(file);
  CHECK(found_in(file).empty());
}

TEST_CASE("a message loses its credentials and nothing else") {
  CHECK(without_credentials("bad proxy 'http://me:a/b c@proxy:80', with --token abc1") ==
        "bad proxy 'http://me:[withheld]@proxy:80', with --token [withheld]");
  const std::string message = GENERATE(
      as<std::string>(), "invalid username/password: unauthorized", R"(mode mismatch for file "/etc/app/token": 0644)",
      "pass --show-secrets to see it", "GET https://api:6443/x: refused by me@example.test", "token=[withheld]",
      "authorization failed: forbidden", "Authorization: Basic [withheld]",
      "basic checks of authorization: unavailable");
  CHECK(without_credentials(message) == message);
}

TEST_CASE("the settings of a hardened node are no secrets, though its files are closed") {
  Scrubber scrubber("", Reading::any_text);
  scrubber.learn_closed_file(
      "SyslogFacility AUTHPRIV\nPasswordAuthentication no\nAuthorizedKeysFile .ssh/authorized_keys\n");
  scrubber.learn_closed_file(
      "log_file = /var/log/audit/audit.log\nmax_log_file_action = ROTATE\nflush = incremental\n"
      "motto = vq8Lr2mZx7\nother = xKqPzLmWaBcD\nsecret = Blue-Horse\n");
  const std::string log = "PasswordAuthentication is off; ROTATE of /var/log/audit/audit.log is incremental";
  CHECK(scrubber.scrubbed(log) == log);
  CHECK(scrubber.scrubbed("vq8Lr2mZx7 xKqPzLmWaBcD Blue-Horse") == "[withheld] [withheld] [withheld]");
  scrubber.learn_closed_file("Green-Horse\n");
  CHECK(scrubber.scrubbed("a Green-Horse") == "a [withheld]");
}

}  // namespace
}  // namespace mcd::secrets
