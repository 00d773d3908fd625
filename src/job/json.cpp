#include "job/json.hpp"

#include <algorithm>
#include <memory>
#include <mutex>

#include <fmt/format.h>
#include <simdjson.h>

#include <interlock/errors.hpp>
#include <interlock/job.hpp>

namespace interlock::job {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr std::size_t many_elements = 4096;

struct Scratch {
  ondemand::parser parser;
  std::vector<char> padded;
};

/// Parsing takes up to six times a text's size. Each thread has room for small texts, and large
/// ones take turns in one place, so that memory does not grow with the number of threads.
class BorrowedScratch {
 public:
  explicit BorrowedScratch(std::size_t bytes) {
    constexpr std::size_t most_bytes_per_thread = std::size_t{32} << 10;
    constexpr std::size_t most_kept_bytes = std::size_t{1100} << 10;
    // Never destroyed, because threads may still be parsing while the process exits.
    static auto& shared = *new Shared;
    if (bytes > most_bytes_per_thread) turn_ = std::unique_lock{shared.mutex};
    place_ = turn_ ? &shared.scratch : &own_;
    if (!*place_) *place_ = std::make_unique<Scratch>();
    is_kept_ = bytes <= most_kept_bytes;
  }
  ~BorrowedScratch() {
    if (!is_kept_) place_->reset();
  }

  Scratch* operator->() const { return place_->get(); }

 private:
  struct Shared {
    std::mutex mutex;
    std::unique_ptr<Scratch> scratch;
  };

  static inline thread_local std::unique_ptr<Scratch> own_;
  std::unique_lock<std::mutex> turn_;
  std::unique_ptr<Scratch>* place_;
  bool is_kept_;
};

[[noreturn]] void refuse_syntax(simdjson::error_code error) {
  throw InvalidJob{fmt::format("it is not valid JSON ({})", simdjson::error_message(error))};
}

template <class T>
[[gnu::always_inline]] inline T checked(simdjson::simdjson_result<T> result) {
  if (result.error() != simdjson::SUCCESS) refuse_syntax(result.error());
  return std::move(result).value_unsafe();
}

/// By its spelling alone. Converting it would be slower, and would refuse what no double holds.
bool is_number(std::string_view text) {
  const auto skip = [&](char wanted) {
    const bool is_there = text.starts_with(wanted);
    if (is_there) text.remove_prefix(1);
    return is_there;
  };
  const auto skip_digits = [&] {
    const std::size_t before = text.size();
    while (!text.empty() && text.front() >= '0' && text.front() <= '9') text.remove_prefix(1);
    return text.size() < before;
  };
  skip('-');
  if (!skip('0') && !skip_digits()) return false;
  if (skip('.') && !skip_digits()) return false;
  if (!skip('e') && !skip('E')) return text.empty();
  if (!skip('+')) skip('-');
  return skip_digits() && text.empty();
}

bool is_space(char each) {
  return each == ' ' || each == '\n' || each == '\r' || each == '\t';
}

void require_within_limit(std::string_view json) {
  if (json.size() <= max_payload_bytes) return;
  throw InvalidJob{
      fmt::format("it has {} bytes, and the limit is {}", json.size(), max_payload_bytes)};
}

[[noreturn]] void refuse_count(std::size_t limit, std::string_view what) {
  throw InvalidJob{fmt::format("it has more than {} {}", limit, what)};
}

/// Walks one text with simdjson's On Demand parser. Unlike its DOM parser, that one takes
/// integers of any size, but it checks only what is visited, so this visits everything.
class Walk {
 public:
  explicit Walk(std::string_view json) : scratch_{json.size()}, original_{json} {
    require_within_limit(json);
    has_backslash_ = json.find('\\') != std::string_view::npos;
    std::vector<char>& padded = scratch_->padded;
    const std::size_t capacity = json.size() + simdjson::SIMDJSON_PADDING;
    if (padded.size() < capacity) padded.resize(capacity);
    json.copy(padded.data(), json.size());
    copy_ = padded.data();
    document_ = checked(scratch_->parser.iterate(copy_, json.size(), capacity));
  }

  void object(std::vector<Member>& members, std::string_view array_name,
              std::vector<std::string_view>* elements) {
    require_root(ondemand::json_type::object, "it is not a JSON object");
    is_payload_ = elements != nullptr;
    for (auto each : checked(document_.get_object())) {
      ondemand::field field = checked(each);
      const std::string_view name = name_of(field);
      const bool wanted = elements != nullptr && name == array_name;
      if (wanted) elements->clear();
      const std::string_view json = visit(field.value(), 2, wanted ? elements : nullptr);
      if (members.size() == max_fields && is_payload_) refuse_count(max_fields, "fields");
      Member& member = members.emplace_back();
      member.name = name;
      member.json = json;
    }
    require_end();
  }

  /// `depth` is the array's own depth in a payload.
  void array(std::vector<std::string_view>& elements, int depth) {
    require_root(ondemand::json_type::array, "it is not a JSON array");
    visit_elements(checked(document_.get_array()), depth, &elements);
    require_end();
  }

  std::string string() { return std::string{checked(document_.get_string())}; }

 private:
  const char* original(const char* in_copy) const { return original_.data() + (in_copy - copy_); }

  std::string_view slice(const char* start, const char* next_token) const {
    while (next_token > start && is_space(next_token[-1])) --next_token;
    return {original(start), original(next_token)};
  }

  /// Checks its escapes too.
  [[gnu::always_inline]] std::string_view name_of(ondemand::field& field) const {
    const char* start = original(field.key().raw());
    const char* end = original(field.value().raw_json_token().begin());
    while (*--end != '"') {
    }
    if (has_backslash_ && std::find(start, end, '\\') != end) checked(field.unescaped_key());
    return {start, end};
  }

  [[gnu::always_inline]] std::string_view visit(ondemand::value value, int depth,
                                                std::vector<std::string_view>* elements) {
    const std::string_view token = value.raw_json_token();
    if (*token.data() == '[' || *token.data() == '{')
      return visit_container(value, depth, elements);
    const std::string_view text = slice(token.begin(), token.end());
    check_scalar(value, text);
    return text;
  }

  std::string_view visit_container(ondemand::value value, int depth,
                                   std::vector<std::string_view>* elements) {
    const char* const start = value.raw_json_token().data();
    if (depth > max_payload_depth) {
      throw InvalidJob{fmt::format("it is nested more than {} deep", max_payload_depth)};
    }
    if (*start == '[') {
      visit_elements(checked(value.get_array()), depth, elements);
    } else {
      for (auto each : checked(value.get_object())) {
        ondemand::field field = checked(each);
        name_of(field);
        visit(field.value(), depth + 1, nullptr);
      }
    }
    return slice(start, checked(document_.current_location()));
  }

  void visit_elements(ondemand::array array, int depth, std::vector<std::string_view>* elements) {
    for (auto each : array) {
      const std::string_view element = visit(checked(each), depth + 1, nullptr);
      if (elements == nullptr) continue;
      // Doubling again and again would leave as much memory behind as a long list needs.
      if (elements->size() == many_elements) {
        const std::size_t most = std::ranges::count(original_, ',') + 1;
        elements->reserve(is_payload_ ? std::min(most, max_arguments) : most);
      }
      if (elements->size() == max_arguments && is_payload_)
        refuse_count(max_arguments, "arguments");
      elements->push_back(element);
    }
  }

  [[gnu::always_inline]] void check_scalar(ondemand::value value, std::string_view text) const {
    if (!text.starts_with('"')) {
      if (is_number(text) || text == "true" || text == "false" || text == "null") return;
      refuse_syntax(simdjson::TAPE_ERROR);
    } else if (text.back() != '"') {
      refuse_syntax(simdjson::TAPE_ERROR);
    } else if (has_backslash_ && text.find('\\') != std::string_view::npos) {
      checked(value.get_string());
    } else {
      // Left unread, a string before a colon would be skipped as if it were a key.
      checked(value.get_raw_json_string());
    }
  }

  void require_root(ondemand::json_type type, const char* otherwise) {
    if (checked(document_.type()) != type) throw InvalidJob{otherwise};
  }

  void require_end() {
    if (document_.current_location().error() == simdjson::SUCCESS) {
      refuse_syntax(simdjson::TRAILING_CONTENT);
    }
  }

  BorrowedScratch scratch_;
  std::string_view original_;
  bool has_backslash_ = false;
  bool is_payload_ = false;
  const char* copy_ = nullptr;
  ondemand::document document_;
};

}  // namespace

void split_object(std::string_view json, std::vector<Member>& members, std::string_view array_name,
                  std::vector<std::string_view>& elements) {
  members.clear();
  elements.clear();
  Walk{json}.object(members, array_name, &elements);
}

std::vector<Member> split_object(std::string_view json) {
  std::vector<Member> members;
  Walk{json}.object(members, "", nullptr);
  return members;
}

std::vector<std::string_view> split_array(std::string_view json) {
  std::vector<std::string_view> elements;
  Walk{json}.array(elements, 1);
  return elements;
}

// Inside brackets, a value has the depth that it will have in a payload, and may be a scalar.
void append_compact(std::string& out, std::string_view json) {
  require_within_limit(json);
  const std::size_t start = out.size();
  out.append(1, '[').append(json).append(1, ']');
  thread_local std::vector<std::string_view> values;
  values.clear();
  Walk{std::string_view{out}.substr(start)}.array(values, 1);
  if (values.size() != 1) throw InvalidJob{"it is not one JSON value"};

  out.resize(start + json.size() + simdjson::SIMDJSON_PADDING);
  std::size_t size = 0;
  const simdjson::error_code error = simdjson::minify(json.data(), json.size(), &out[start], size);
  if (error != simdjson::SUCCESS) refuse_syntax(error);
  out.resize(start + size);
}

std::string unescape(std::string_view json) {
  if (json.find('\\') == std::string_view::npos)
    return std::string{json.substr(1, json.size() - 2)};
  return Walk{json}.string();
}

bool is_utf8(std::string_view text) {
  return simdjson::validate_utf8(text);
}

std::string_view json_type(std::string_view json) {
  switch (json.front()) {
    case '"':
      return "string";
    case '[':
      return "array";
    case '{':
      return "object";
    case 'n':
      return "null";
    case 't':
    case 'f':
      return "boolean";
    default:
      return json.find_first_of(".eE") == std::string_view::npos ? "integer" : "float";
  }
}

}  // namespace interlock::job
