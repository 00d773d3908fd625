# frozen_string_literal: true

require_relative "../driver/clickhouse"

# A mirror's copy of a table, then its changes, and what its trigger costs.
module Bench
  # What the application's writes to the table `few` cost.
  module MirroredWrites
    # Microseconds for a row in a transaction of its own, and for one of many in a statement. No commit
    # waits for the disk, which would hide the trigger's share.
    def write_costs
      singly = "DO $$ BEGIN FOR at IN 1..50000 LOOP UPDATE few SET cost = 1 WHERE id = at; COMMIT; END LOOP; END $$"
      { singly => 50_000, "UPDATE few SET cost = 2" => 300_000 }.map do |statement, rows|
        postgres("VACUUM FULL ANALYZE few", "CHECKPOINT")
        seconds_for { system({ "PGOPTIONS" => "-c synchronous_commit=off" }, *psql(statement), exception: true) } *
          1e6 / rows
      end
    end
  end

  Trial.include(MirroredWrites)

  scenario "clickhouse-mirror", max_runs: 1 do
    figure :copy_table, "COPY of 1,000,000 rows piped into an insert, rows/s"
    figure :install, "Install a mirror of the same table, rows/s", at_least(0.5, times: "interlock", at: :copy_table)
    figure :changes, "Send an update of every row, rows/s", at_least(0.5, times: "interlock", at: :copy_table)
    figure :verify, "Verify the mirror, rows/s"
    figure :memory_small, "Peak memory installing a mirror of 300,000 rows, MiB"
    figure :memory, "Peak memory installing a mirror of 1,000,000 rows, MiB",
           at_most(1.25, times: "interlock", at: :memory_small)
    figure :single_plain, "Update one row in a transaction, without a mirror, µs"
    figure :single_mirrored, "The same with a mirror, µs"
    figure :bulk_plain, "Update 300,000 rows in one statement, without a mirror, µs a row"
    figure :bulk_mirrored, "The same with a mirror, µs a row"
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

        mirrored = write_costs
        timed_stock("clickhouse", "sync", "few", "--uninstall")
        [piped, install, changes, verify].map { 1e6 / _1 } + [small, peak] + write_costs.zip(mirrored).flatten
      end
    end
  end
end
