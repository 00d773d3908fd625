#include <fmt/format.h>

#include <interlock/command.hpp>

#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock {

Value::Value(std::string_view text) : json_{json_string(text)} {
  if (!text.empty()) text_ = printable(text);
}

Value::Value(Duration duration) : json_{}, text_{format_duration(duration)} {
  append_seconds(json_, duration);
}

Value::Value(Time time) : Value{iso8601(time)} {
  text_.erase(text_.find('.'), 4);
}

Value::Value(const RawJson& json) : json_{json.text}, text_{printable(json.text)} {}

Value::Value(const Record& record) : json_{}, text_{} {
  detail::encode_each(json_, "{}", record, [&](const auto& field) {
    json_ += json_string(field.first) + ':' + field.second.json();
    text_ += fmt::format("{}{}={}", text_.empty() ? "" : " ", printable(field.first),
                         field.second.text());
  });
}

Value Value::list(const std::vector<Value>& values) {
  Value all;
  all.json_.clear();
  if (!values.empty()) all.text_.clear();
  detail::encode_each(all.json_, "[]", values, [&](const Value& value) {
    all.json_ += value.json();
    all.text_ += (all.text_.empty() ? "" : ", ") + value.text();
  });
  return all;
}

Value Value::shown_as(std::string_view text) const {
  Value reworded{text};
  reworded.json_ = json_;
  return reworded;
}

}  // namespace interlock
