# frozen_string_literal: true

# How worker processes share work, rest and die.
module Bench
  class Trial
    # The percentages of a core that a worker and its Redis use while nothing happens.
    def idle_cpu(worker, seconds: 2)
      clocks = -> { [worker.cpu_seconds, redis_cpu_seconds] }
      before = clocks.call
      sleep seconds
      clocks.call.zip(before).map { |after, earlier| 100 * (after - earlier) / seconds }
    end
  end

  scenario "hoarding", also: PEERS, max_runs: 1 do
    figure :hoarding, "40 one-second jobs done after the last no-op, s", at_most(2.5)
    measure do
      produce(99_999)
      produce(1, job: "Timed", batch: 1) # the last no-op says when it started
      produce(40, job: "Traced")
      workers = Array.new(2) { consume(concurrency: 10, sleep_ms: 1000) }
      done = collect(40, "finish", from: workers).map(&:seconds).max
      done - collect(1, "due", from: workers).first.seconds
    end
  end

  scenario "idle", also: PEERS, max_runs: 1 do
    figure :idle, "Idle worker, % of a core", at_most(1)
    measure { idle_cpu(idle_worker).first }
  end

  # Once is enough: it mostly waits for a heartbeat to expire.
  scenario "kill", also: PEERS, max_runs: 1 do
    figure :lost, "Five kill -9: jobs not done a minute later", at_most(0)
    figure :rerun, "Five kill -9: longest wait for a rerun, s", at_most(15)
    measure do
      count = 200
      settings = { concurrency: 10, sleep_ms: 200 }
      numbers = ->(workers, event) { workers.flat_map { _1.events(event) }.map(&:number).uniq }
      produce(count, job: "Traced")

      interrupted_at = {}
      workers = Array.new(5) do
        worker = consume(**settings)
        collect(15, "start", from: [worker])
        worker.kill
        (numbers[[worker], "start"] - numbers[[worker], "finish"]).each { interrupted_at[_1] = now }
        worker
      end

      workers << consume(**settings)
      poll(60) { numbers[workers, "finish"].size == count }
      waits = workers.flat_map { _1.events("start") }.filter_map do |start|
        start.seconds - interrupted_at[start.number] if interrupted_at.key?(start.number)
      end
      [count - numbers[workers, "finish"].size, waits.select(&:positive?).max]
    end
  end
end
