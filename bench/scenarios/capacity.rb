# frozen_string_literal: true

require_relative "../driver/markdown"

# What one varied job costs in processor time and bytes, and the fleet that follows from it.
module Bench
  class Trial
    # What the block adds to Redis's counters, for each of `count` jobs.
    def cost_for_each(count)
      before = redis_counters
      yield
      redis_counters.to_h { |name, value| [name, (value - before[name]).fdiv(count)] }
    end

    private

    def redis_counters
      info = redis.info.transform_values(&:to_i)
      replicated = info["total_net_repl_output_bytes"]
      { cpu: 1e6 * redis_cpu_seconds, memory: info["used_memory"] - info["mem_total_replication_buffers"],
        received: info["total_net_input_bytes"], sent: info["total_net_output_bytes"] - replicated,
        copied: replicated + info.fetch("aof_current_size", 0) }
    end
  end

  CAPACITY_SETUPS = {
    "plain" => ["No persistence", proc {}],
    # Rewrites would shrink the file that is being measured, and they run in another process.
    "aof" => ["AOF everysec", proc do
      redis.config(:set, "auto-aof-rewrite-percentage", 0)
      use_append_only("everysec")
    end],
    "replica" => ["One replica", proc { use_replica }]
  }.freeze

  CAPACITY_SETUPS.each do |name, (column, deploy)|
    scenario "capacity-#{name}", column: do
      {
        bulk: "Redis's CPU to enqueue a job in batches of 1,000, µs",
        threads: "Redis's CPU to enqueue it singly from 16 threads, µs",
        single: "Redis's CPU to enqueue it singly from one thread, µs",
        fetch: "Redis's CPU to fetch and acknowledge it from a backlog, µs",
        flow: "Redis's CPU for both, with the server keeping up with batches, µs",
        producer: "The producer's CPU in batches, µs",
        single_producer: "The producer's CPU singly from one thread, µs",
        server: "The server's CPU, µs",
        logging_server: "The server's CPU with job logs, µs",
        received: "Bytes to Redis",
        sent: "Bytes from Redis to clients",
        copied: "Bytes to the file or the replica",
        memory: "Bytes of Redis's memory while it waits",
        logged: "Bytes of job logs",
        rate: "One server's drain, jobs/s"
      }.each { |key, title| figure :"cost_#{key}_#{name}", title }

      measure do
        instance_exec(&deploy)
        mix = vary
        count = 400_000
        producer = lone_producer = server = nil
        bulk = cost_for_each(count) { producer = produce(count, mix:) }
        fetch = cost_for_each(count) { server = drain(count, mix:) }
        server_cpu = server.cpu_seconds
        flow = cost_for_each(count) do
          produce(count, mix:)
          wait_for("the queue to empty") { redis.keys("queue:*").empty? }
        end
        start_over
        single = cost_for_each(4000) { lone_producer = produce(4000, mix:, batch: 1) }
        threads = cost_for_each(32_000) { produce(32_000, mix:, batch: 1, threads: 16) }
        produce(164_000, mix:)
        logging = drain(200_000, mix:, logs: 1)
        [*[bulk, threads, single, fetch, flow].map { _1[:cpu] },
         producer.events("cpu").first.number.fdiv(count), lone_producer.events("cpu").first.number / 4000.0,
         1e6 * server_cpu / count, 1e6 * logging.cpu_seconds / 200_000,
         *%i[received sent copied].map { bulk[_1] + fetch[_1] }, bulk[:memory],
         File.size(logging.log_path) / 200_000.0, server.rate]
      end
    end
  end

  # The fleet for a steady rate, from one column of costs.
  class CapacityPlan
    RATE = 10_000_000
    BUSY = 0.7
    LINK_BYTES = 10e9 / 8
    DISK_BYTES = 500e6

    def initialize(setup, results)
      @setup = setup
      @results = results
    end

    def rows
      {
        "Jobs/s that fill a primary's core, enqueued in batches" => limits["its core"],
        "Jobs/s that fill its 10 Gbit/s link" => limits["its link"],
        "Jobs/s that fill its 500 MB/s disk" => limits["its disk"],
        "What gives out first" => limits.key(limits.values.min),
        "Primaries, enqueued in batches" => needed(limits.values.min),
        "Primaries, enqueued singly from 16 threads a process" => primaries_if(:threads),
        "Primaries, enqueued singly from one thread a process" => primaries_if(:single),
        "Servers, if each is as fast as the one here" => needed(cost(:rate)),
        "Their cores, before any job's own work" => cores(:server),
        "Their cores with job logs" => cores(:logging_server),
        "Producers' cores, in batches" => cores(:producer),
        "Into the primaries, Gbit/s" => RATE * cost(:received) * 8 / 1e9,
        "Out of the primaries, Gbit/s" => RATE * bytes_out * 8 / 1e9,
        "Job logs, GB/s" => RATE * cost(:logged) / 1e9,
        "Memory that a minute without servers fills, GB" => 60 * RATE * cost(:memory) / 1e9
      }.transform_values { |value| value.is_a?(String) ? value : Markdown.number(value) }
    end

    private

    def cost(key) = @results.median(:"cost_#{key}_#{@setup}")
    def needed(rate_of_one) = (RATE / (BUSY * rate_of_one)).ceil
    def cores(key) = needed(1e6 / cost(key))
    def primaries_if(way) = needed([1e6 / (cost(way) + cost(:fetch)), *limits.values].min)
    def bytes_out = cost(:sent) + (@setup == "replica" ? cost(:copied) : 0)

    def limits
      { "its core" => 1e6 / [cost(:bulk) + cost(:fetch), cost(:flow)].max,
        "its link" => LINK_BYTES / [cost(:received), bytes_out].max,
        "its disk" => (DISK_BYTES / cost(:copied) if @setup == "aof") }.compact
    end
  end

  calculation "Calculated: 10 million jobs a second, with everything 70% busy" do |results|
    setups = CAPACITY_SETUPS.select { |name, _| results.median(:"cost_rate_#{name}") }
    plans = setups.keys.map { |name| CapacityPlan.new(name, results).rows }
    next if plans.empty?

    [["", *setups.values.map(&:first)], *plans.first.keys.map { |row| [row, *plans.map { _1[row] }] }]
  end
end
