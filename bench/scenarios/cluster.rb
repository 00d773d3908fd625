# frozen_string_literal: true

# Varied jobs on a Cluster of three primaries. They share the machine's cores, so this shows what a
# Cluster costs and how evenly it is used, and not what more machines would gain.
module Bench
  {
    "queue" => ["1 queue", 1, 1],
    "queues" => ["12 queues", 12, 1],
    "shards" => ["1 queue in 6 shards", 1, 6]
  }.each do |name, (column, queues, shards)|
    scenario "cluster-#{name}", column: do
      figure :"cluster_drain_#{name}", "Drain, jobs/s", at_least(0.7, times: "interlock", at: :drain_loopback)
      figure :"cluster_bulk_#{name}", "Enqueue in batches of 1,000, jobs/s",
             at_least(0.7, times: "interlock", at: :bulk_loopback)
      figure :"cluster_cpu_#{name}", "Redis's CPU for both, for a job, µs"
      figure :"cluster_busiest_#{name}", "The busiest primary's part of that, %"
      figure :"cluster_single_#{name}", "Enqueue from one thread, jobs/s"
      figure :"cluster_threads_#{name}", "Enqueue from 16 threads, jobs/s"
      %w[concurrency rate].each do |kind|
        figure :"cluster_#{kind}_#{name}", "Drain of one class under a #{kind} limit, jobs/s",
               at_least(3, times: PEERS, at: :drain)
      end
      figure :"cluster_latency_#{name}", "Enqueue to start p50, ms"

      measure do
        use_cluster(3)
        names = Mix.queue_names(queues)
        afresh = lambda do |sharded = names.first|
          start_over
          cli("queues", "shard", sharded, shards) if shards > 1
        end

        afresh.call
        count = 400_000
        mix = vary(queues:)
        before = redis_cpu_of_each
        bulk = produce(count, mix:).rate
        drained = drain(count, mix:).rate
        cpu = redis_cpu_of_each.zip(before).map { |after, earlier| after - earlier }

        afresh.call
        enqueues = [produce(2000, mix:, batch: 1).rate, produce(16_000, mix:, batch: 1, threads: 16).rate]

        limited = LIMITS.map do |kind, limit|
          afresh.call
          cli("limit", "Bench::Noop", "--#{kind}", limit)
          produce(60_000, mix: mix_of(names.map { ["Bench::Noop", _1, '[1,"x"]'] }))
          drain(60_000).rate
        end

        afresh.call("default")
        configure(queues: %w[default])
        [drained, bulk, 1e6 * cpu.sum / count, 100 * cpu.max / cpu.sum, *enqueues, *limited,
         *Bench.percentiles(waits(100, queues:), 50)]
      end
    end
  end
end
