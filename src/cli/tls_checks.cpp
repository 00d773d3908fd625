
#include <algorithm>
#include <array>
#include <memory>

#include <arpa/inet.h>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <interlock/doctor.hpp>
#include <interlock/errors.hpp>

#include "redis/stream.hpp"
#include "support/text.hpp"
#include "support/time.hpp"
#include "support/url.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

bool is_this_host(std::string_view host) {
  in_addr address{};
  const bool is_ipv4 = ::inet_pton(AF_INET, std::string{host}.c_str(), &address) == 1;
  return is_ipv4 ? host.starts_with("127.")
                 : host == "localhost" || host == "::1" || host.starts_with('/');
}

Duration time_left(const X509* certificate) {
  int days = 0;
  int seconds = 0;
  ASN1_TIME_diff(&days, &seconds, nullptr, X509_get0_notAfter(certificate));
  return from_seconds(days * 86'400.0 + seconds);
}

/// Goes through a handshake only until the server has shown its certificate.
Duration time_left_at(const std::string& host, std::uint16_t port) {
  const auto socket = redis::open_socket(redis::Address{}.at(host, port));
  const Owned<SSL_CTX> context{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  const Owned<SSL> owner{SSL_new(context.get()), SSL_free};
  SSL* const session = owner.get();
  if (session == nullptr) throw Error{"cannot set up TLS"};
  SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_tlsext_host_name(session, host.c_str());
  for (std::array<char, 4096> buffer{};;) {
    ERR_clear_error();
    const int state = SSL_get_error(session, SSL_connect(session));
    const STACK_OF(X509)* chain = SSL_get_peer_cert_chain(session);
    if (sk_X509_num(chain) > 0) return time_left(sk_X509_value(chain, 0));
    if (state != SSL_ERROR_WANT_READ) throw Error{"it showed none"};
    for (std::size_t count = 0;
         BIO_read_ex(SSL_get_wbio(session), buffer.data(), buffer.size(), &count) == 1;) {
      socket->write({buffer.data(), count});
    }
    const std::size_t received = socket->read(buffer);
    BIO_write(SSL_get_rbio(session), buffer.data(), static_cast<int>(received));
  }
}

Duration time_left_in(const std::string& path) {
  const Owned<BIO> file{BIO_new_file(path.c_str(), "r"), BIO_vfree};
  const Owned<X509> certificate{
      file ? PEM_read_bio_X509(file.get(), nullptr, nullptr, nullptr) : nullptr, X509_free};
  if (!certificate) throw Error{"that is not a readable PEM file with a certificate"};
  return time_left(certificate.get());
}

void check_expiry(Findings& findings, const std::string& subject, const std::string& certificate,
                  const std::function<Duration()>& read) {
  constexpr const char* remedy = "Renew the certificate.";
  try {
    const Duration left = read();
    if (left <= 0s) {
      findings.fail(subject, fmt::format("{} expired {} ago", certificate, format_duration(-left)),
                    remedy);
      return;
    }
    const std::string text = fmt::format("{} expires in {}", certificate, format_duration(left));
    left < std::chrono::weeks{2} ? findings.warn(subject, text, remedy)
                                 : findings.ok(subject, text);
  } catch (const Error& cause) {
    findings.warn(subject, fmt::format("cannot read {}: {}", certificate, cause.what()),
                  "Check its expiry with openssl.");
  }
}

}  // namespace

void check_plain_connection(Findings& findings, const std::string& subject, std::string_view host,
                            std::string remedy) {
  if (is_this_host(host)) return findings.ok(subject, "none, and the traffic stays on this host");
  findings.warn(subject, fmt::format("data and passwords go to {} unencrypted", host),
                std::move(remedy));
}

void check_served_certificate(Findings& findings, const std::string& subject,
                              const std::string& host, std::uint16_t port) {
  check_expiry(findings, subject, "the certificate of " + host_and_port(host, port),
               [&] { return time_left_at(host, port); });
}

void check_certificate_file(Findings& findings, const std::string& subject,
                            const std::string& path) {
  check_expiry(findings, subject, "the certificate in " + path, [&] { return time_left_in(path); });
}

}  // namespace interlock
