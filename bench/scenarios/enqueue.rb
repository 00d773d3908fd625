# frozen_string_literal: true

# How fast one process enqueues, with no worker running.
module Bench
  scenario "enqueue", also: ["bare", *PEERS] do
    figure :enqueue, "Enqueue from one thread, jobs/s", at_least(0.9, times: "bare")
    measure { produce(10_000, batch: 1).rate }
  end

  scenario "enqueue-threads" do
    figure :enqueue_threads, "Enqueue from 16 threads, jobs/s",
           at_least(4, times: PEERS, at: :enqueue)
    measure { produce(80_000, batch: 1, threads: 16).rate }
  end

  scenario "enqueue-bulk", also: ["bare", *PEERS] do
    figure :enqueue_bulk, "Enqueue in batches of 1,000, jobs/s", at_least(8, times: "sidekiq")
    measure { produce([jobs, 100_000].max).rate }
  end
end
