#include "clickhouse/client/http.hpp"

#include <array>
#include <exception>

#include <curl/curl.h>
#include <fmt/format.h>
#define ZLIB_CONST
#include <zlib.h>

#include <interlock/clickhouse_client.hpp>

#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::size_t tail_bytes = 16384;

/// Compresses a body as it is read.
class Gzip {
 public:
  explicit Gzip(const std::function<std::string_view()>& source) : source_{source} {
    constexpr int with_gzip_header = MAX_WBITS + 16;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, with_gzip_header, 8, 0) != Z_OK) {
      throw Error{"cannot start compressing a request"};
    }
  }
  ~Gzip() { deflateEnd(&stream_); }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;

  std::size_t read(char* buffer, std::size_t room) {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer);
    stream_.avail_out = static_cast<uInt>(room);
    while (stream_.avail_out > 0) {
      if (stream_.avail_in == 0 && !drained_) refill();
      if (deflate(&stream_, drained_ ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_END) break;
    }
    return room - stream_.avail_out;
  }

 private:
  void refill() {
    if (piece_.empty()) piece_ = source_();
    drained_ = piece_.empty();
    stream_.next_in = reinterpret_cast<const Bytef*>(piece_.data());
    stream_.avail_in = static_cast<uInt>(std::min<std::size_t>(piece_.size(), 1U << 30));
    piece_.remove_prefix(stream_.avail_in);
  }

  const std::function<std::string_view()>& source_;
  std::string_view piece_;
  z_stream stream_{};
  bool drained_ = false;
};

/// What libcurl's callbacks share. No exception may pass through libcurl, so one is kept here.
struct Transfer {
  template <class Number, class Action>
  static Number guarded(void* self, Number if_thrown, Action action) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      return action(transfer);
    } catch (...) {
      transfer.failure = std::current_exception();
      return if_thrown;
    }
  }

  static std::size_t on_read(char* buffer, std::size_t /*one*/, std::size_t room, void* self) {
    return guarded<std::size_t>(self, CURL_READFUNC_ABORT, [&](Transfer& transfer) {
      if (transfer.gzip) return transfer.gzip->read(buffer, room);
      if (transfer.unsent.empty()) transfer.unsent = transfer.request.body();
      const std::size_t size = transfer.unsent.copy(buffer, room);
      transfer.unsent.remove_prefix(size);
      return size;
    });
  }

  static std::size_t on_write(char* bytes, std::size_t /*one*/, std::size_t size, void* self) {
    return guarded<std::size_t>(self, 0, [&](Transfer& transfer) {
      std::string& tail = transfer.response.tail;
      tail.append(bytes, size);
      if (tail.size() > 2 * tail_bytes) tail.erase(0, tail.size() - tail_bytes);
      if (transfer.response.status == 0) transfer.read_head();
      if (transfer.request.take && transfer.response.status == 200 &&
          !transfer.response.exception_code) {
        transfer.request.take({bytes, size});
      }
      return size;
    });
  }

  static int on_progress(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return guarded<int>(self, 1, [](Transfer& transfer) {
      if (transfer.request.check) transfer.request.check();
      return 0;
    });
  }

  void read_head() {
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    curl_header* header = nullptr;
    if (curl_easy_header(curl, "X-ClickHouse-Exception-Code", 0, CURLH_HEADER, -1, &header) ==
        CURLHE_OK) {
      response.exception_code = parse_number<int>(header->value).value_or(0);
    }
  }

  CURL* curl;
  const HttpRequest& request;
  HttpResponse response{};
  std::optional<Gzip> gzip{};
  std::string_view unsent{};
  std::exception_ptr failure{};
};

void set_endpoint(CURL* curl, const Endpoint& endpoint) {
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  // A statement may take hours, so only the kernel can tell that the server is gone.
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, 30L);
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, 10L);
  curl_easy_setopt(curl, CURLOPT_PROXY, endpoint.proxy.c_str());
  curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
  if (endpoint.ca_file) curl_easy_setopt(curl, CURLOPT_CAINFO, endpoint.ca_file->c_str());
  if (endpoint.gzip) curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
  if (endpoint.user.empty()) return;
  curl_easy_setopt(curl, CURLOPT_USERNAME, endpoint.user.c_str());
  curl_easy_setopt(curl, CURLOPT_PASSWORD, endpoint.password.c_str());
}

}  // namespace

Http::Http(Endpoint endpoint) : endpoint_{std::move(endpoint)} {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw Error{fmt::format("libcurl: {}", curl_easy_strerror(started))};
}

Http::Handle Http::take_handle() {
  const std::lock_guard lock{mutex_};
  if (idle_.empty()) idle_.emplace_back(curl_easy_init(), curl_easy_cleanup);
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  if (!handle) throw Error{"libcurl cannot make a handle"};
  return handle;
}

HttpResponse Http::post(const HttpRequest& request) {
  Handle handle = take_handle();
  CURL* const curl = handle.get();
  Transfer transfer{curl, request};
  std::array<char, CURL_ERROR_SIZE> error{};
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers{
      curl_slist_append(nullptr, "Expect:"), curl_slist_free_all};
  curl_slist_append(headers.get(), "Content-Type: application/octet-stream");

  set_endpoint(curl, endpoint_);
  curl_easy_setopt(curl, CURLOPT_URL, (endpoint_.origin + "/?" + request.query_string).c_str());
  curl_easy_setopt(curl, CURLOPT_POST, 1L);
  if (request.repeatable) {
    std::string body;
    for (auto piece = request.body(); !piece.empty(); piece = request.body()) body += piece;
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, body.c_str());
    if (!request.reuses_connection) curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, 1L);
  } else {
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, Transfer::on_read);
    curl_easy_setopt(curl, CURLOPT_READDATA, &transfer);
    if (endpoint_.gzip) {
      transfer.gzip.emplace(request.body);
      curl_slist_append(headers.get(), "Content-Encoding: gzip");
    }
  }
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::on_write);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Transfer::on_progress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);

  const CURLcode code = curl_easy_perform(curl);
  transfer.read_head();
  long sent = 0;
  curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent);
  curl_easy_reset(curl);
  {
    const std::lock_guard lock{mutex_};
    idle_.push_back(std::move(handle));
  }

  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (code != CURLE_OK) {
    const std::string cause = error[0] != '\0' ? error.data() : curl_easy_strerror(code);
    if (sent == 0) {
      throw Unavailable{fmt::format("cannot reach ClickHouse at {}: {}", origin(), cause)};
    }
    const bool has_too_much_progress = cause.starts_with("Too large response headers");
    transfer.response.breakage =
        has_too_much_progress ? cause + "; raise http_headers_progress_interval_ms in the URL"
                              : cause;
  }
  return std::move(transfer.response);
}

}  // namespace interlock::clickhouse
