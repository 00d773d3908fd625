# frozen_string_literal: true

# How long a job waits for a worker that has time for it.
module Bench
  class Trial
    WARM_UP_JOBS = 50

    # Enqueues at 200 jobs/s. Returns the milliseconds from when each job was due to its start.
    def waits(count, queues: 1, delay_ms: 0, worker: idle_worker(queues:))
      produce(WARM_UP_JOBS + count, job: "Timed", batch: 1, rate: 200, queues:, delay_ms:)
      events = collect(WARM_UP_JOBS + count, "due", from: [worker])
      events.sort_by(&:number).last(count).map { (_1.microseconds - _1.number) / 1000.0 }
    end
  end

  scenario "latency", also: PEERS do
    figure :latency_p50, "Enqueue to start p50, ms", at_most(0.5, times: "sidekiq")
    figure :latency_p99, "Enqueue to start p99, ms", at_most(0.5, times: "sidekiq")
    measure { Bench.percentiles(waits(500), 50, 99) }
  end

  scenario "lateness", also: PEERS, max_runs: 1 do
    figure :lateness, "Lateness of jobs due in 2 s p99, ms", at_most(0.25, times: "bullmq")
    measure { Bench.percentiles(waits(300, delay_ms: 2000), 99) }
  end
end
