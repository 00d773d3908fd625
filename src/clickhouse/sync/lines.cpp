#include "clickhouse/sync/lines.hpp"

#include <cerrno>

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t piece_size = std::size_t{1} << 18;

void require(bool worked) {
  if (!worked) throw Error{"cannot keep a batch in a temporary file: " + error_text(errno)};
}

}  // namespace

void LineSplitter::add(std::string_view piece) {
  for (std::size_t end = 0; (end = piece.find('\n')) != npos; piece.remove_prefix(end + 1)) {
    each_line_(unfinished_.empty() ? piece.substr(0, end) : unfinished_.append(piece, 0, end));
    unfinished_.clear();
  }
  unfinished_ += piece;
}

Spool::Spool(postgres::Connection& postgres, std::string_view query) {
  require(file_ != nullptr);
  std::string piece;
  const auto write = [&] {
    require(std::fwrite(piece.data(), 1, piece.size(), file_.get()) == piece.size());
    piece.clear();
  };
  postgres.begin_copy_out(fmt::format("COPY ({}) TO STDOUT", query));
  while (const auto line = postgres.next_copied()) {
    ++size_;
    if (piece.append(*line).size() >= piece_size) write();
  }
  write();
}

void Spool::replay(const LineHandler& each_line) const {
  require(std::fseek(file_.get(), 0, SEEK_SET) == 0);
  LineSplitter lines{each_line};
  std::string piece(piece_size, '\0');
  while (const std::size_t size = std::fread(piece.data(), 1, piece.size(), file_.get())) {
    lines.add({piece.data(), size});
  }
  require(std::ferror(file_.get()) == 0);
}

std::string_view first_fields(std::string_view line, std::size_t count) {
  std::size_t end = line.find('\t');
  while (--count > 0 && end != npos) end = line.find('\t', end + 1);
  return line.substr(0, end);
}

}  // namespace interlock::clickhouse
