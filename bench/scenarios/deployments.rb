# frozen_string_literal: true

# Varied jobs on a Redis that is further away, encrypted or durable.
module Bench
  {
    "loopback" => ["Loopback", proc {}],
    "delay" => ["1 ms away", proc { use_delay(1) }],
    "tls" => ["TLS", proc { use_tls }],
    "everysec" => ["AOF everysec", proc { use_append_only("everysec") }],
    "always" => ["AOF always", proc { use_append_only("always") }]
  }.each do |name, (column, deploy)|
    scenario name, column: do
      figure :"drain_#{name}", "Drain, jobs/s", at_least(10, times: PEERS, at: :drain)
      figure :"bulk_#{name}", "Enqueue in batches of 1,000, jobs/s"
      figure :"single_#{name}", "Enqueue from one thread, jobs/s"
      figure :"threads_#{name}", "Enqueue from 16 threads, jobs/s"
      figure :"latency_#{name}", "Enqueue to start p50, ms"
      measure do
        instance_exec(&deploy)
        mix = vary
        bulk = produce(200_000, mix:).rate
        drained = drain(200_000, mix:).rate
        start_over
        single = produce(400, mix:, batch: 1).rate
        threads = produce(4000, mix:, batch: 1, threads: 16).rate
        start_over
        configure(queues: %w[default])
        [drained, bulk, single, threads, *Bench.percentiles(waits(50), 50)]
      end
    end
  end

  scenario "delay-peers", also: PEERS, max_runs: 1 do
    figure :delayed_drain, "Drain of no-ops from 1 ms away, jobs/s", at_least(20, times: PEERS)
    measure do
      count = jobs / 3
      produce(count)
      use_delay(1)
      drain(count).rate
    end
  end
end
