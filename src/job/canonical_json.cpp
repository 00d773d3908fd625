#include "job/canonical_json.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include <interlock/arguments.hpp>

#include "job/json.hpp"
#include "support/text.hpp"

namespace interlock::job {
namespace {

bool is_digit(char each) {
  return each >= '0' && each <= '9';
}

/// No value if a double would lose some of it, for then two different numbers could look equal.
std::optional<double> as_double(std::string_view number) {
  constexpr std::ptrdiff_t most_digits = 17;
  std::string_view digits = number.substr(0, number.find_first_of("eE"));
  digits = digits.substr(0, digits.find_last_not_of("0.") + 1);
  digits.remove_prefix(std::min(digits.find_first_not_of("-0."), digits.size()));
  if (std::ranges::count_if(digits, is_digit) > most_digits) return std::nullopt;
  return parse_number<double>(number);
}

/// Copies checked JSON in one pass. Splitting it level by level would parse it once for each level.
class Canonicalizer {
 public:
  explicit Canonicalizer(std::string_view json) : rest_{json} { out_.reserve(json.size()); }

  std::string run() && {
    copy_value();
    return std::move(out_);
  }

 private:
  /// Where one member lies in the output.
  struct Span {
    std::size_t start;
    std::size_t name_size;
    std::size_t size;
  };

  char peek() {
    while (rest_.front() <= ' ') rest_.remove_prefix(1);
    return rest_.front();
  }

  void copy(std::size_t size) {
    out_.append(rest_.substr(0, size));
    rest_.remove_prefix(size);
  }

  char copy_mark() {
    const char mark = peek();
    copy(1);
    return mark;
  }

  void copy_value() {
    switch (peek()) {
      case '"':
        return copy_string();
      case '[':
        return copy_array();
      case '{':
        return copy_object();
      default:
        return copy_word();
    }
  }

  void copy_word() {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(",]} \t\r\n"));
    rest_.remove_prefix(word.size());
    if (const auto number = json_type(word) == "float" ? as_double(word) : std::nullopt) {
      detail::encode_float(out_, *number);
    } else {
      out_ += word == "-0" ? "0" : word;
    }
  }

  void copy_string() {
    std::size_t end = 1;
    while (rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
    const std::string_view string = rest_.substr(0, end + 1);
    if (string.find('\\') == std::string_view::npos) return copy(string.size());
    append_json_string(out_, unescape(string));
    rest_.remove_prefix(string.size());
  }

  void copy_array() {
    copy_mark();
    for (char mark = ','; mark == ','; mark = copy_mark()) {
      if (peek() != ']') copy_value();
    }
  }

  void copy_object() {
    copy_mark();
    const std::size_t outer = members_.size();
    for (char mark = ','; mark == ','; mark = copy_mark()) {
      if (peek() == '}') continue;
      const std::size_t start = out_.size();
      copy_string();
      const std::size_t name_size = out_.size() - start;
      copy_mark();
      copy_value();
      members_.push_back({start, name_size, out_.size() - start});
    }
    sort(std::span{members_}.subspan(outer));
    members_.resize(outer);
  }

  void sort(std::span<Span> members) {
    const auto by_name = [this](const Span& left, const Span& right) {
      return precedes(std::string_view{out_}.substr(left.start, left.name_size),
                      std::string_view{out_}.substr(right.start, right.name_size));
    };
    if (std::ranges::is_sorted(members, by_name)) return;
    const std::size_t start = members.front().start;
    // Stable, because the last of two equal names counts.
    std::ranges::stable_sort(members, by_name);
    std::string sorted;
    sorted.reserve(out_.size() - start);
    for (const Span& member : members) sorted.append(out_, member.start, member.size) += ',';
    sorted.back() = '}';
    out_.erase(start) += sorted;
  }

  static bool precedes(std::string_view left, std::string_view right) {
    if (left.find('\\') != std::string_view::npos || right.find('\\') != std::string_view::npos) {
      return unescape(left) < unescape(right);
    }
    return left.substr(1, left.size() - 2) < right.substr(1, right.size() - 2);
  }

  std::string_view rest_;
  std::string out_;
  /// Of every object that is open, the outermost first.
  std::vector<Span> members_;
};

}  // namespace

std::string canonical_json(std::string_view json) {
  return Canonicalizer{json}.run();
}

bool is_plainly_canonical(std::string_view compact_json) {
  char previous = 0;
  for (const char each : compact_json) {
    const bool is_float = (each == '.' || each == 'e' || each == 'E') && is_digit(previous);
    if (is_float || each == '{' || each == '\\' || (each == '0' && previous == '-')) return false;
    previous = each;
  }
  return true;
}

}  // namespace interlock::job
