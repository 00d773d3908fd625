# frozen_string_literal: true

# The outbox and the claims, on a private PostgreSQL that syncs its commits to disk.
module Bench
  class Trial
    PRIVATE_POSTGRES = File.expand_path("../../scripts/private-postgres", __dir__)
    QUIET = %w[--log-level warn --listen off].freeze

    # Runs the block with the databases `cell` and `topology`, and a Topology Service.
    def with_cell
      File.chmod(0o711, @folder) # for root, PostgreSQL runs as another user
      @postgres_port, topology_port = Array.new(2) { TCPServer.new("127.0.0.1", 0) }
                                           .map { |socket| socket.addr[1].tap { socket.close } }
      postgres = start("postgres") do
        [PRIVATE_POSTGRES, "#{@folder}/postgres", "-p", @postgres_port.to_s, "--shared_buffers=1GB",
         "--max_wal_size=8GB", "--wal_level=minimal", "--max_wal_senders=0"]
      end
      wait_for("PostgreSQL") { logged?("postgres", "ready to accept connections") }
      %w[cell topology].each { |name| sql("CREATE DATABASE #{name}", "postgres") }
      start_topology(topology_port)
      finish(cells("install"))
      yield
    ensure
      @children.drop(2).each(&:kill)
      Process.kill(:QUIT, postgres.pid) if postgres && !postgres.status
      sleep POLL_SECONDS until postgres.nil? || postgres.status
    end

    # Starts a subcommand of contenders/cells.cpp.
    def cells(*arguments, database: "cell")
      program = File.join(File.dirname(@contender.command.first), "bench_cells")
      start(arguments.first) do |prefix|
        ["env", "DATABASE_URL=#{database_url(database)}", "BENCH_EVENTS=#{prefix}.events", program,
         *arguments.map(&:to_s)]
      end
    end

    def sql(statements, database = "cell")
      output = IO.popen(["psql", "-XqAt", "-c", statements, database_url(database)], &:read)
      Process.last_status.success? ? output : raise(Failure, "PostgreSQL refused #{statements}")
    end

    # The claims of the redirects 1 to `count`. The indexes come afterwards, which is much quicker.
    def load_claims(count)
      sql(<<~SQL, "topology")
        TRUNCATE claims; ALTER TABLE claims DROP CONSTRAINT claims_pkey; DROP INDEX claims_by_source;
        INSERT INTO claims (bucket_type, bucket_value, cell_id, subject_type, subject_id, source_type,
                            source_id, uuid)
        SELECT 3, 'group/project-' || n, 1, 2, n, 7, int8send(n), '00000000-0000-4000-8000-000000000000'
        FROM (SELECT generate_series(1, #{count}::bigint)) AS numbers (n);
        SET maintenance_work_mem = '1GB';
        ALTER TABLE claims ADD PRIMARY KEY (bucket_value, bucket_type), SET (autovacuum_enabled = off);
        #{"CREATE INDEX claims_by_source ON claims (cell_id, source_type, source_id)" if count < 5e6}
      SQL
    end

    # How fast the block's number climbs to `total`, from the first time that it is above 0.
    def climb(total, &number)
      first = wait_for("progress") { number.call.then { [_1, now] if _1.positive? } }
      wait_for("#{total} in all") { number.call >= total }
      (total - first[0]) / (now - first[1])
    end

    def peak_mib(child) = finish(child).events("peak").first.number / 1024.0

    private

    def database_url(name) = "postgres:///#{name}?user=postgres&host=#{@folder}/postgres&port=#{@postgres_port}"
    def logged?(role, text) = Dir["#{@folder}/#{role}-*.log"].any? { File.read(_1).include?(text) }

    def start_topology(port)
      File.write("#{@folder}/interlock.yml", <<~YAML)
        topology: {cells: [{id: 1, address: cell-1.example}], listen: #{port}, metrics: "off"}
        cell: {id: 1, topology: "127.0.0.1:#{port}", timeout: 10s, reconcile: false}
      YAML
      cells("topology", "serve", database: "topology")
      wait_for("the Topology Service") { logged?("topology", "started") }
    end
  end

  scenario "outbox" do
    figure :outbox, "Relay of an outbox's backlog, jobs/s", at_least(3, times: PEERS, at: :drain)
    measure do
      with_cell do
        sql(<<~SQL)
          INSERT INTO interlock_outbox (class, args)
          SELECT 'Bench::Noop', json_build_array(n, repeat('x', 32)) FROM generate_series(1, 400000) n
        SQL
        cells("run", "-q", "unused", *Trial::QUIET)
        climb(400_000) { redis.llen("queue:default") }
      end
    end
  end

  scenario "outbox-latency", max_runs: 1 do
    figure :outbox_p50, "Commit to start p50, ms"
    figure :outbox_p99, "Commit to start p99, ms", at_most(10)
    figure :commit_p99, "The commit alone p99, ms"
    measure do
      with_cell do
        worker = cells("run", *Trial::QUIET)
        producer = finish(cells("commit-jobs", 600))
        starts, commits = [collect(600, "due", from: [worker]), producer.events("committed")].map do |events|
          events.max_by(500, &:number).map { (_1.microseconds - _1.number) / 1000.0 }
        end
        Bench.percentiles(starts, 50, 99) + Bench.percentiles(commits, 99)
      end
    end
  end

  scenario "claims" do
    figure :claim_inserts, "Plain inserts into claims, 500 at a time, rows/s"
    figure :claims, "Bulk claims, from the outbox to the service, claims/s",
           at_least(0.333, times: "interlock", at: :claim_inserts)
    measure do
      with_cell do
        count = 200_000
        plain = finish(cells("insert-claims", count, database: "topology")).rate
        sql("TRUNCATE claims", "topology")
        finish(cells("add-redirects", count))
        sql("VACUUM ANALYZE redirect_routes")
        cells("run", *Trial::QUIET)
        started = wait_for("the jobs") { now if redis.exists?("queue:cells") }
        wait_for("the claims") { !redis.exists?("queue:cells") && redis.keys("interlock:batch:*").empty? }
        seconds = now - started
        claimed = sql("SELECT count(*) FROM claim_records WHERE status = 1", "topology").to_i
        raise Failure, "only #{claimed} of #{count} were claimed" if claimed < count

        [plain, count / seconds]
      end
    end
  end

  scenario "classify", max_runs: 1 do
    figure :claim_lookup, "A bare indexed query among 10,000,000 claims p50, µs"
    figure :classify, "Classify among 10,000,000 claims p50, µs",
           at_most(2, times: "interlock", at: :claim_lookup)
    measure do
      with_cell do
        load_claims(10_000_000)
        client = finish(cells("look-up", 10_000_000, database: "topology"))
        %w[bare classify].map { Bench.percentiles(client.events(_1).map(&:number), 50).first / 1e3 }
      end
    end
  end

  scenario "rename-memory", max_runs: 1 do
    figure :small_rename, "Peak resident renaming a group of 1,000, MiB"
    figure :rename, "Peak resident renaming a group of 100,000, MiB",
           at_most(1.2, times: "interlock", at: :small_rename)
    measure { with_cell { [1000, 100_000].map { peak_mib(cells("rename-group", _1)) } } }
  end

  scenario "verify-memory", max_runs: 1 do
    figure :small_verify, "Peak resident verifying 10,000 claims, MiB"
    figure :verify, "Peak resident verifying 1,000,000 claims, MiB",
           at_most(1.2, times: "interlock", at: :small_verify)
    measure do
      with_cell do
        [10_000, 1_000_000].map do |count|
          load_claims(count)
          sql(<<~SQL)
            TRUNCATE redirect_routes;
            INSERT INTO redirect_routes SELECT n, n, 'group/project-' || n FROM generate_series(1, #{count}) n;
            ANALYZE redirect_routes
          SQL
          peak_mib(cells("claims", "verify"))
        end
      end
    end
  end
end
