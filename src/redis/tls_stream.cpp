#include <array>

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <interlock/errors.hpp>

#include "redis/stream.hpp"
#include "support/text.hpp"

namespace interlock::redis {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{32} * 1024;

std::string openssl_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return error_text(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "the connection was closed";
}

using Session = std::unique_ptr<SSL, decltype(&SSL_free)>;

Session new_session(const TlsOptions& options) {
  ERR_clear_error();
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context{SSL_CTX_new(TLS_client_method()),
                                                                  SSL_CTX_free};
  if (!context) throw Error{"cannot set up TLS: " + openssl_error()};
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);

  const auto check = [](int loaded, std::string_view what, const std::string& file) {
    if (loaded == 1) return;
    throw ConfigError{
        fmt::format("cannot load the {} {}: {}", what, in_quotes(file), openssl_error())};
  };
  check(options.ca_file.empty() ? SSL_CTX_set_default_verify_paths(context.get())
                                : SSL_CTX_load_verify_file(context.get(), options.ca_file.c_str()),
        "ca_file", options.ca_file);
  if (!options.cert_file.empty()) {
    const std::string& key_file = options.key_file.empty() ? options.cert_file : options.key_file;
    check(SSL_CTX_use_certificate_chain_file(context.get(), options.cert_file.c_str()), "cert_file",
          options.cert_file);
    check(SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM),
          "key_file", key_file);
  }
  Session session{SSL_new(context.get()), SSL_free};
  if (!session) throw Error{"cannot set up TLS: " + openssl_error()};
  return session;
}

/// OpenSSL works on memory here: on a socket of its own it would raise SIGPIPE.
class TlsStream final : public Stream {
 public:
  TlsStream(std::unique_ptr<Stream> socket, const std::string& host, const TlsOptions& options)
      : socket_{std::move(socket)}, session_{new_session(options)} {
    SSL* session = session_.get();
    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
      if (SSL_set1_host(session, host.c_str()) != 1) throw Error{"TLS: " + openssl_error()};
      SSL_set_tlsext_host_name(session, host.c_str());
    }
    complete([&] { return SSL_connect(session); });
  }

  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const std::string_view chunk = bytes.substr(0, chunk_bytes);
      std::size_t written = 0;
      complete([&] { return SSL_write_ex(session_.get(), chunk.data(), chunk.size(), &written); });
      bytes.remove_prefix(written);
    }
  }

  std::size_t read(std::span<char> buffer) override {
    std::size_t count = 0;
    complete([&] { return SSL_read_ex(session_.get(), buffer.data(), buffer.size(), &count); });
    return count;
  }

  int descriptor() const override { return socket_->descriptor(); }

 private:
  /// Repeats an OpenSSL call, carrying its bytes over the socket, until it succeeds.
  void complete(auto call) {
    for (;;) {
      ERR_clear_error();
      const int state = SSL_get_error(session_.get(), call());
      if (state != SSL_ERROR_NONE && state != SSL_ERROR_WANT_READ) fail();
      send_pending();
      if (state == SSL_ERROR_NONE) return;
      const std::size_t received = socket_->read(buffer_);
      BIO_write(SSL_get_rbio(session_.get()), buffer_.data(), static_cast<int>(received));
    }
  }

  void send_pending() {
    BIO* pending = SSL_get_wbio(session_.get());
    for (std::size_t count = 0;
         BIO_read_ex(pending, buffer_.data(), buffer_.size(), &count) == 1;) {
      socket_->write({buffer_.data(), count});
    }
  }

  [[noreturn]] void fail() const {
    const long verdict = SSL_get_verify_result(session_.get());
    if (verdict == X509_V_OK) throw Error{"TLS: " + openssl_error()};
    throw Error{fmt::format("its TLS certificate is not trusted: {}",
                            X509_verify_cert_error_string(verdict))};
  }

  std::unique_ptr<Stream> socket_;
  Session session_;
  std::array<char, 2 * chunk_bytes> buffer_{};
};

}  // namespace

std::unique_ptr<Stream> open_tls(std::unique_ptr<Stream> socket, const std::string& host,
                                 const TlsOptions& options) {
  return std::make_unique<TlsStream>(std::move(socket), host, options);
}

}  // namespace interlock::redis
