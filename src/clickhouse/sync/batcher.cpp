#include "clickhouse/sync/batcher.hpp"

#include <algorithm>
#include <utility>

namespace interlock::clickhouse {
namespace {

constexpr std::size_t most_rows = 250'000;

}  // namespace

Batcher::Batcher(const Destination& destination, const RowFormat& format, Outlets outlets)
    : format_{format}, probe_{destination, format}, outlets_{std::move(outlets)} {}

void Batcher::add(std::string_view copied) {
  if (const auto why = format_.convert(copied, converted_)) return set_aside(copied, *why);
  if (probe_.is_needed()) copied_ += copied;
  starts_.push_back({copied_.size(), converted_.size()});
  if (converted_.size() >= most_batch_bytes || starts_.size() > most_rows) flush();
}

SyncResult Batcher::finish() {
  flush();
  return std::exchange(counts_, {});
}

void Batcher::flush() {
  if (starts_.size() == 1) return;
  if (probe_.objection(converted_)) {
    std::string kept;
    keep_fitting(0, starts_.size() - 1, kept);
    if (!kept.empty()) keep_in_fitting_parts(kept);
  } else {
    outlets_.keep(converted_);
    counts_.records_inserted += std::ssize(starts_) - 1;
  }
  copied_.clear();
  converted_.clear();
  starts_.resize(1);
}

// Lines that each fit can still touch too many partitions together.
void Batcher::keep_in_fitting_parts(std::string_view lines) {
  const std::size_t first_end = lines.find('\n');
  if (first_end + 1 == lines.size() || !probe_.objection(lines)) return outlets_.keep(lines);
  const std::size_t middle = lines.rfind('\n', std::max(first_end, lines.size() / 2 - 1)) + 1;
  keep_in_fitting_parts(lines.substr(0, middle));
  keep_in_fitting_parts(lines.substr(middle));
}

void Batcher::keep_fitting(std::size_t first, std::size_t end, std::string& kept) {
  const auto [from, to] = std::pair{starts_[first], starts_[end]};
  const auto lines =
      std::string_view{converted_}.substr(from.converted, to.converted - from.converted);
  const std::optional<std::string> why = probe_.objection(lines);
  if (!why) {
    kept += lines;
    counts_.records_inserted += static_cast<std::int64_t>(end - first);
  } else if (end - first == 1) {
    set_aside(std::string_view{copied_}.substr(from.copied, to.copied - from.copied), *why);
  } else {
    keep_fitting(first, (first + end) / 2, kept);
    keep_fitting((first + end) / 2, end, kept);
  }
}

void Batcher::set_aside(std::string_view copied, std::string_view why) {
  outlets_.set_aside(copied, why);
  ++counts_.records_rejected;
}

}  // namespace interlock::clickhouse
