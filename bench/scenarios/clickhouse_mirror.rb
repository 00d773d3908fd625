# frozen_string_literal: true

require_relative "../driver/clickhouse"

# A mirror's copy of a table, and then its changes.
module Bench
  scenario "clickhouse-mirror", max_runs: 1 do
    figure :copy_table, "COPY of 1,000,000 rows piped into an insert, rows/s"
    figure :install, "Install a mirror of the same table, rows/s", at_least(0.5, times: "interlock", at: :copy_table)
    figure :changes, "Send an update of every row, rows/s"
    figure :verify, "Verify the mirror, rows/s"
    figure :memory_small, "Peak memory installing a mirror of 300,000 rows, MiB"
    figure :memory, "Peak memory installing a mirror of 1,000,000 rows, MiB",
           at_most(1.25, times: "interlock", at: :memory_small)
    measure do
      start_clickhouse
      syncs = %w[builds few].to_h { [_1, { "mirror" => _1, "table" => _1 }] }
      write_file("interlock.yml", { "clickhouse" => { "syncs" => syncs } }.to_yaml)
      with_postgres do
        postgres(<<~TABLE, <<~ROWS, <<~FEW, "VACUUM ANALYZE", "CHECKPOINT")
          CREATE TABLE builds (id bigint PRIMARY KEY, project_id int NOT NULL, pipeline_id bigint NOT NULL,
            name text NOT NULL, status text NOT NULL, created_at timestamptz NOT NULL, finished_at timestamptz,
            runner_id int, cost numeric(9, 2))
        TABLE
          INSERT INTO builds SELECT id, id % 1000, id / 10, 'rspec unit ' || id % 40, 'success',
            now() - id * interval '1s', now(), nullif(id % 50, 0), id % 997 / 100.0
          FROM generate_series(1, 1000000) AS id
        ROWS
          CREATE TABLE few (LIKE builds INCLUDING ALL); INSERT INTO few SELECT * FROM builds LIMIT 300000
        FEW
        small = timed_stock("clickhouse", "sync", "few", "--install").last
        clickhouse("CREATE TABLE piped ENGINE = ReplacingMergeTree ORDER BY id EMPTY AS " \
                   "SELECT * EXCEPT (_version, _deleted) FROM few")
        piped = seconds_for { copy_into("piped", "TABLE builds") }
        _, install, peak = timed_stock("clickhouse", "sync", "builds", "--install")
        postgres("UPDATE builds SET status = 'failed'", "VACUUM ANALYZE", "CHECKPOINT")
        _, changes = timed_stock("clickhouse", "sync", "builds")
        _, verify = timed_stock("clickhouse", "sync", "builds", "--verify")
        failed = clickhouse("SELECT countIf(status = 'failed') FROM builds FINAL")
        raise Failure, "rows are missing" unless failed == "1000000"

        [piped, install, changes, verify].map { 1e6 / _1 } + [small, peak]
      end
    end
  end
end
