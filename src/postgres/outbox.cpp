#include "postgres/outbox.hpp"

#include <array>

#include <fmt/format.h>

#include "job/fields.hpp"
#include "job/json.hpp"
#include "job/new_job.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::postgres {
namespace {

// `json`, unlike `jsonb`, keeps the bytes of the arguments.
constexpr std::array steps{R"sql(
CREATE TABLE interlock_outbox (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  class text NOT NULL CONSTRAINT class_has_1_to_255_bytes CHECK (octet_length(class) BETWEEN 1 AND 255),
  args json NOT NULL DEFAULT '[]' CONSTRAINT args_is_an_array CHECK (json_typeof(args) = 'array'),
  queue text NOT NULL DEFAULT 'default'
    CONSTRAINT queue_has_1_to_255_bytes CHECK (octet_length(queue) BETWEEN 1 AND 255),
  run_at timestamptz CONSTRAINT run_at_is_finite CHECK (isfinite(run_at)),
  options json NOT NULL DEFAULT '{}'
    CONSTRAINT options_is_an_object CHECK (json_typeof(options) = 'object'),
  jid text NOT NULL DEFAULT left(md5(gen_random_uuid()::text), 24)
    CONSTRAINT jid_is_not_empty CHECK (jid <> ''),
  correlation_id text,
  created_at timestamptz NOT NULL DEFAULT now(),
  bytes int GENERATED ALWAYS AS (octet_length(args::text) + octet_length(options::text)) STORED
    CONSTRAINT job_is_under_16_mib CHECK (bytes < 16700000)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);

CREATE TABLE interlock_outbox_parked (LIKE interlock_outbox, error text NOT NULL, PRIMARY KEY (id));

CREATE FUNCTION interlock_outbox_notify() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NOTIFY interlock_outbox;
  RETURN NULL;
END $$;
CREATE TRIGGER notify_relays AFTER INSERT ON interlock_outbox
  FOR EACH STATEMENT EXECUTE FUNCTION interlock_outbox_notify();

CREATE FUNCTION interlock_enqueue(class text, args json DEFAULT '[]', queue text DEFAULT 'default',
                                  run_at timestamptz DEFAULT NULL, options json DEFAULT '{}')
RETURNS text LANGUAGE sql SET search_path FROM CURRENT AS $$
  INSERT INTO interlock_outbox (class, args, queue, run_at, options)
  VALUES ($1, $2, $3, $4, $5) RETURNING jid
$$;
)sql"};

/// The job's other fields, with its retry and deduplication settings.
std::string options_of(Job job) {
  if (job.retry.count()) {
    job.set(std::string{job::field::retry}, *job.retry.count());
  } else if (job.retry.is_set()) {
    job.set(std::string{job::field::retry}, job.retry.enabled());
  }
  if (job.active_job) job.set("active_job", true);
  if (const auto& deduplication = job.deduplication) {
    job.set(std::string{job::field::dedup_strategy}, job::to_string(deduplication->strategy));
    job.set(std::string{job::field::dedup_ttl}, to_seconds(deduplication->ttl));
    job.set("dedup_scheduled", deduplication->including_scheduled);
  }
  std::string json;
  detail::encode(json, job.fields);
  return json;
}

void apply_option(Job& job, const std::string& name, std::string_view json) {
  const detail::Argument value{json, 0};
  const auto deduplication = [&]() -> Deduplication& {
    return job.deduplication ? *job.deduplication : job.deduplication.emplace();
  };
  if (name == job::field::retry) {
    const bool is_switch = job::json_type(json) == "boolean";
    job.retry = is_switch ? Retry{value.boolean()} : Retry{detail::decode<int>(value)};
  } else if (name == "active_job") {
    job.active_job = value.boolean();
  } else if (name == job::field::correlation_id) {
    job.correlation_id = value.string();
  } else if (name == job::field::dedup_strategy) {
    const auto strategy = job::deduplication_strategy(value.string());
    if (!strategy) throw ArgumentError{"there is no such strategy"};
    deduplication().strategy = *strategy;
  } else if (name == job::field::dedup_ttl) {
    if (value.number() <= 0) throw ArgumentError{"it is not positive"};
    deduplication().ttl = from_seconds(value.number());
  } else if (name == "dedup_scheduled") {
    deduplication().including_scheduled = value.boolean();
  } else {
    job.fields.insert_or_assign(name, RawJson{std::string{json}});
  }
}

class OutboxSink : public JobSink {
 public:
  explicit OutboxSink(pg_conn* connection) : connection_{connection} {}

  std::vector<Receipt> push(std::span<const Job> jobs) override {
    std::vector<std::string_view> classes, arguments, queues, jids, correlation_ids;
    std::vector<std::string> options;
    std::vector<std::optional<double>> times;
    std::vector<Receipt> receipts;
    for (const Job& job : jobs) {
      // What Redis would refuse after the commit is refused now.
      job::encode(job, wall_now());
      classes.push_back(job.class_name);
      arguments.push_back(job.args);
      queues.push_back(job.queue);
      jids.push_back(job.jid);
      correlation_ids.push_back(job.correlation_id);
      options.push_back(options_of(job));
      times.emplace_back();
      if (job.at) times.back() = to_seconds(job.at->time_since_epoch());
      receipts.push_back({job.jid});
    }
    try {
      connection_.query(
          "INSERT INTO interlock_outbox (class, args, queue, jid, correlation_id, options, run_at) "
          "SELECT c, a, q, j, r, o, to_timestamp(t) FROM unnest($1::text[], $2::json[], "
          "$3::text[], $4::text[], $5::text[], $6::json[], $7::float8[]) AS job (c, a, q, j, r, o, "
          "t)",
          classes, arguments, queues, jids, correlation_ids, options, times);
    } catch (const Refused& cause) {
      constexpr std::string_view undefined_table = "42P01";
      if (cause.sqlstate() != undefined_table) throw;
      throw ConfigError{fmt::format("there is no outbox at {}: run `interlock outbox install`",
                                    connection_.describe())};
    }
    return receipts;
  }

 private:
  Connection connection_;
};

}  // namespace

const Schema& outbox_schema() {
  static constexpr Schema schema{"outbox", steps};
  return schema;
}

void install_outbox(Connection& connection) {
  install(connection, outbox_schema());
}

Client outbox(pg_conn* connection, std::vector<ClientMiddleware> middleware) {
  return Client{std::make_shared<OutboxSink>(connection), std::move(middleware)};
}

Job job_from(const Row& row) {
  Job job{.class_name = row.text(0), .args = row.text(1), .queue = row.text(2), .jid = row.text(3)};
  job.correlation_id = row.is_null(4) ? job.jid : row.text(4);
  if (!row.is_null(6)) job.at = from_epoch_seconds(row.number(6));
  if (row.view(5) == "{}") return job;
  for (const auto& [name, json] : job::split_object(row.view(5))) {
    try {
      apply_option(job, job::unescape(fmt::format("\"{}\"", name)), json);
    } catch (const ArgumentError&) {
      throw InvalidJob{fmt::format("its option {} cannot be {}", in_quotes(name), in_quotes(json))};
    }
  }
  return job;
}

OutboxStatus outbox_status(Connection& connection) {
  const Result result = connection.query(
      "SELECT count(*), date_part('epoch', now() - min(created_at)), "
      "(SELECT count(*) FROM interlock_outbox_parked) FROM interlock_outbox");
  const Row row = result[0];
  return {row.integer(0),
          row.is_null(1) ? std::nullopt : std::optional{from_seconds(row.number(1))},
          row.integer(2)};
}

}  // namespace interlock::postgres
