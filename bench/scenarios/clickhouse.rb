# frozen_string_literal: true

require_relative "../driver/clickhouse"

# Pausing writers, syncing from PostgreSQL and rebuilding a view, on a private ClickHouse.
module Bench
  scenario "clickhouse-pause", max_runs: 1 do
    figure :migration_start, "From the last writer's end to a migration's start, worst of 5, ms",
           at_most(100)
    figure :writers_resume, "From a migration's statement to a parked writer's start, worst of 5, ms",
           at_most(1000)
    measure do
      start_clickhouse
      clickhouse("CREATE TABLE starts (at DateTime64(6)) ENGINE = Memory")
      write_file("interlock.yml", <<~YAML)
        workers:
          Slow: {command: [sh, -c, "echo >>began; sleep 0.7; date +%s.%N >>ended"], writes_to_clickhouse: true}
          Parked: {command: [sh, -c, "date +%s.%N >>resumed"], writes_to_clickhouse: true}
      YAML
      stock("run", "--listen", "off")
      rounds = (1..5).map do |round|
        write_file("db/clickhouse/#{round}_note.up.sql", "INSERT INTO starts SELECT now64(6)")
        timed_stock("enqueue", "Slow")
        wait_for("the writer") { lines_of("began").size == round }
        stock("clickhouse", "migrate")
        wait_for("the lease") { redis.exists?("gitlab:exclusive_lease:click_house:migrations") }
        stock("enqueue", "Parked")
        wait_for("the parked writer") { lines_of("resumed").size == round }
        started = clickhouse("SELECT toFloat64(max(at)) FROM starts").to_f
        [started - lines_of("ended").last.to_f, lines_of("resumed").last.to_f - started]
      end
      rounds.transpose.map { _1.max * 1000 }
    end
  end

  scenario "clickhouse-sync", max_runs: 1 do
    figure :copy_pipe, "COPY of 1,000,000 joined rows piped into an insert, rows/s"
    figure :sync, "Sync the same rows with 2 workers, rows/s",
           at_least(0.33, times: "interlock", at: :copy_pipe)
    figure :sync_memory_small, "Peak memory syncing 400,000 rows, MiB"
    figure :sync_memory, "Peak memory syncing 1,000,000 rows, MiB",
           at_most(1.25, times: "interlock", at: :sync_memory_small)
    measure do
      start_clickhouse
      query = "SELECT builds.* FROM events JOIN builds ON id = build_id"
      sync = { "events" => "events", "query" => query, "table" => "builds", "workers" => 2 }
      write_file("interlock.yml", { "clickhouse" => { "syncs" => { "builds" => sync } } }.to_yaml)
      clickhouse(<<~SQL, "CREATE TABLE piped AS builds")
        CREATE TABLE builds (id UInt64, project_id UInt32, pipeline_id UInt64, name String,
          status LowCardinality(String), created_at DateTime64(6, 'UTC'), finished_at DateTime64(6, 'UTC'),
          runner_id Nullable(UInt32), cost Decimal(9, 2))
        ENGINE = MergeTree ORDER BY (project_id, id) SETTINGS non_replicated_deduplication_window = 10000
      SQL
      with_postgres do
        postgres(<<~SQL, "ALTER TABLE builds ADD PRIMARY KEY (id)", "CREATE TABLE events (build_id bigint)")
          CREATE TABLE builds AS SELECT id, id % 1000 AS project_id, id / 10 AS pipeline_id,
            'rspec unit ' || id % 40 AS name, 'success' AS status, now() - id * interval '1s' AS created_at,
            now() AS finished_at, nullif(id % 50, 0) AS runner_id, (id % 997 / 100.0)::numeric(9, 2) AS cost
          FROM generate_series(1, 1000000::bigint) AS id
        SQL
        postgres("COMMENT ON TABLE events IS 'interlock:events'")
        add_events = lambda do |count|
          postgres("INSERT INTO events SELECT generate_series(1, #{count})", "VACUUM ANALYZE", "CHECKPOINT")
        end
        add_events[1_000_000]
        piped = seconds_for { copy_into("piped", query) }
        _, seconds, peak = timed_stock("clickhouse", "sync", "builds")
        raise Failure, "rows are missing" unless clickhouse("SELECT count() FROM builds") == "1000000"

        postgres("TRUNCATE events")
        add_events[400_000]
        [1e6 / piped, 1e6 / seconds, timed_stock("clickhouse", "sync", "builds").last, peak]
      end
    end
  end

  scenario "clickhouse-rebuild", max_runs: 1 do
    figure :insert_select, "One INSERT SELECT of 20 million rows in 100 partitions, s"
    figure :rebuild, "Rebuild the same view, s", at_most(2, times: "interlock", at: :insert_select)
    figure :rebuild_same, "Rebuild it again, comparing with a full target, s",
           at_most(2, times: "interlock", at: :insert_select)
    figure :rebuild_changed, "Rebuild it with a query that changes every row, s",
           at_most(2, times: "interlock", at: :insert_select)
    figure :rebuild_pause, "Their longest pause, s", at_most(1)
    measure do
      start_clickhouse
      query = "SELECT id, day, project_id, author_id, action FROM events WHERE action < 9"
      clickhouse(<<~SOURCE, <<~ROWS, <<~TARGET, "CREATE TABLE plain AS contributions", "OPTIMIZE TABLE events FINAL")
        CREATE TABLE events (id UInt64, day Date, project_id UInt32, author_id UInt32, action UInt8)
        ENGINE = MergeTree PARTITION BY day ORDER BY id
      SOURCE
        INSERT INTO events SELECT number, 20000 + intDiv(number, 200000), intHash32(number) % 10000,
          intHash64(number) % 100000, number % 10 FROM numbers(20000000)
      ROWS
        CREATE TABLE contributions AS events
        ENGINE = ReplacingMergeTree PARTITION BY day ORDER BY (project_id, author_id, id)
      TARGET
      clickhouse("CREATE MATERIALIZED VIEW contributions_mv TO contributions AS #{query}")
      plain = seconds_for { clickhouse("INSERT INTO plain #{query}") }
      clickhouse("DROP TABLE plain SYNC")
      changed = "SELECT id, day, project_id, author_id, e.action + 1 AS action FROM events AS e WHERE e.action < 9"
      runs = [[], [], ["--query", changed]].map do |options|
        timed_stock("clickhouse", "rebuild", "contributions_mv", *options)
      end
      raise Failure, "rows are missing" unless clickhouse("SELECT count() FROM contributions") == "18000000"

      [plain, *runs.map { |_, seconds| seconds }, runs.map { |answer, _| answer.fetch("longest_pause_s") }.max]
    end
  end
end
