# frozen_string_literal: true

# What the number of queues costs. The jobs are varied, and of 500 classes throughout.
module Bench
  class Trial
    # Enqueues and drains in an empty Redis, and returns the drain's rate.
    def drain_afresh(count, mix)
      start_over
      produce(count, mix:)
      drain(count, mix:).rate
    end
  end

  { 1 => "1 queue", 50 => "50 queues", 500 => "500 queues" }.each do |queues, column|
    scenario "queues-#{queues}", column: do
      ways = [false, true].product([false, true])
      ways.each do |weighted, only_last|
        way = [weighted ? "weighted" : "strict", only_last ? "the last" : "all"]
        key = "queues_#{way.join("_").tr(" ", "_")}"
        figure :"#{key}_#{queues}", "Drain, #{way.join(", jobs in ")}, jobs/s",
               (at_least(0.5, times: "interlock", at: :"#{key}_1") if queues > 1)
      end
      measure do
        ways.map do |weighted, only_last|
          drain_afresh(120_000, vary(classes: 500, queues:, weighted:, only_last:))
        end
      end
    end

    scenario "waiting-#{queues}", column:, also: %w[sidekiq], max_runs: 1 do
      figure :"waiting_p50_#{queues}", "Enqueue to start p50, ms", at_most(0.5, times: "sidekiq")
      figure :"waiting_p99_#{queues}", "Enqueue to start p99, ms", at_most(0.5, times: "sidekiq")
      figure :"idle_server_#{queues}", "An idle server, % of a core", at_most(1)
      figure :"idle_redis_#{queues}", "Its Redis, % of a core", at_most(1)
      measure do
        worker = idle_worker(queues:)
        Bench.percentiles(waits(400, queues:, worker:), 50, 99) + (interlock? ? idle_cpu(worker) : [])
      end
    end
  end
end
