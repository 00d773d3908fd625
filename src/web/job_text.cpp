#include "web/job_text.hpp"

#include <algorithm>

#include <interlock/errors.hpp>

#include "job/fields.hpp"
#include "support/digest.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace interlock::web {
namespace {

constexpr char digest_mark = '~';
constexpr std::size_t longest_jid = 100;

}  // namespace

JobText::JobText(const Invocation& invocation) : invocation_{invocation}, salt_{random_hex(16)} {}

std::string JobText::id_of(const admin::FoundJob& job) const {
  const auto payload = job::Payload::try_parse(job.payload);
  const std::string_view jid = payload ? payload->jid() : "";
  if (!jid.empty() && jid.size() <= longest_jid && is_plain_ascii(jid)) return std::string{jid};
  return digest_of(job.payload);
}

std::string JobText::digest_of(std::string_view text) const {
  return digest_mark + sha256_hex(std::string{salt_}.append(text)).substr(0, 24);
}

std::string JobText::exact_name_of(const admin::FoundJob& job) const {
  return digest_of(job.queue + '\n' + job.place + '\n' + job.payload) + ':' + id_of(job);
}

std::string JobText::deduplication_key_of(const job::Payload& payload, Arguments arguments) const {
  const std::string key{payload.string(job::field::dedup_key).value_or("")};
  return arguments == Arguments::revealed ? key : digest_of("key\n" + key);
}

std::string JobText::place_of(const admin::FoundJob& job, Arguments arguments) const {
  const std::size_t hash =
      job.set == admin::JobSet::parked ? job.place.find('#') : std::string::npos;
  if (hash == std::string::npos || arguments == Arguments::revealed) return job.place;
  return job.place.substr(0, hash) + digest_of("lot\n" + job.place);
}

bool JobText::has_id(const admin::FoundJob& job, std::string_view id) const {
  const bool may_have = id.starts_with(digest_mark) || job.payload.find(id) != std::string::npos ||
                        job.payload.find('\\') != std::string::npos;
  return may_have && id_of(job) == id;
}

std::vector<std::optional<std::string_view>> JobText::arguments_of(const job::Payload& payload,
                                                                   Arguments arguments) const {
  // More than the logs' filter lets through.
  constexpr std::size_t most = 10'000;
  const auto all = payload.arguments().first(std::min(payload.arguments().size(), most));
  std::vector<std::optional<std::string_view>> shown{all.begin(), all.end()};
  if (arguments == Arguments::revealed) return shown;
  // Those that come through the logs' filter unchanged.
  const WorkerOptions* options = invocation_.options_for(payload.class_name());
  const std::string filtered = job::filtered_arguments(
      payload, options != nullptr ? options->loggable_arguments : std::vector<std::size_t>{});
  const std::vector<std::string_view> logged = job::split_array(filtered);
  for (std::size_t index = 0; index < shown.size(); ++index) {
    if (index >= logged.size() || logged[index] != all[index]) shown[index].reset();
  }
  return shown;
}

bool JobText::mentions(const admin::FoundJob& job, std::string_view text,
                       Arguments arguments) const {
  const auto payload = job::Payload::try_parse(job.payload);
  std::string seen = job.queue + '\n' + place_of(job, arguments);
  const auto add = [&](std::string_view json) {
    const bool is_escaped = json.starts_with('"') && json.find('\\') != std::string_view::npos;
    (seen += '\n') += is_escaped ? job::unescape(json) : json;
  };
  if (payload) {
    (seen += '\n') += payload->class_name();
    for (const auto& [name, json] : payload->fields()) {
      if (name == job::field::dedup_key) {
        add(deduplication_key_of(*payload, arguments));
      } else if (name != job::field::args && name != job::field::error_backtrace &&
                 admin::shows_field(invocation_, name, arguments)) {
        add(json);
      }
    }
    if (arguments == Arguments::revealed) {
      std::ranges::for_each(payload->arguments(), add);
    } else {
      for (const auto& json : arguments_of(*payload, arguments)) add(json.value_or(""));
    }
  } else if (arguments == Arguments::revealed) {
    seen += job.payload;
  }
  return lowercase(seen).find(text) != std::string::npos;
}

}  // namespace interlock::web
