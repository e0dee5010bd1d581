#include "base/curl.h"

#include <nss.h>

#include "base/files.h"

// The portable build links a libcurl that was made for LDAP, SSH, Kerberos and more. cmake/portable.cmake points its
// calls to those libraries here. Only the ones that start them are ever made.
extern "C" long arbor_absent() {
  return 0;
}

namespace arbor {
namespace {

// The place that libcurl knows is that of the machine that built it.
std::string certificates() {
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"}) {
    if (!environment_value(variable).empty()) return environment_value(variable);
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code unreadable; fs::exists(path, unreadable)) return path;
  }
  return "";
}

}  // namespace

void aim(CURL* transfer, const std::string& url) {
  // A static program cannot load the host's other resolvers.
  [[maybe_unused]] static const int resolvers = __nss_configure_lookup("hosts", "files dns");
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(transfer, option, value); };
  set(CURLOPT_URL, url.c_str());
#if LIBCURL_VERSION_NUM >= 0x075500
  set(CURLOPT_PROTOCOLS_STR, "http,https");
#else
  set(CURLOPT_PROTOCOLS, static_cast<long>(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
  set(CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  set(CURLOPT_NOSIGNAL, 1L);
  static const std::string file = certificates();
  static const std::string folder = environment_value("SSL_CERT_DIR");
  for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO})
    set(option, file.empty() ? nullptr : file.c_str());
  if (!folder.empty()) set(CURLOPT_CAPATH, folder.c_str());
}

}  // namespace arbor
