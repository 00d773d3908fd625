# frozen_string_literal: true

# How fast a worker empties a queue that was filled before it started, first start to last start.
module Bench
  scenario "drain", also: ["bare", *PEERS] do
    figure :drain, "Drain, no-op jobs/s", at_least(20, times: PEERS), at_least(0.7, times: "bare")
    figure :resident, "Peak resident while draining, MiB", at_most(17)
    measure do
      produce(jobs)
      drain(jobs).then { |worker| [worker.rate, worker.peak_resident_mib] }
    end
  end

  scenario "logged", also: %w[sidekiq] do
    figure :logged, "Drain with logs to a file, jobs/s", at_least(6, times: PEERS, at: :drain)
    measure do
      produce(jobs / 2)
      drain(jobs / 2, logs: 1).rate
    end
  end

  scenario "queued" do
    figure :queued, "Drain of 2,000,000 queued, jobs/s",
           at_least(0.8, times: "interlock", at: :drain)
    measure do
      produce(2_000_000)
      drain(2_000_000).rate
    end
  end

  scenario "scheduled" do
    figure :scheduled, "Drain beside 2,000,000 scheduled, jobs/s",
           at_least(0.8, times: "interlock", at: :drain)
    measure do
      produce(2_000_000, delay_ms: 3_600_000)
      produce(jobs)
      drain(jobs).rate
    end
  end

  { "10 KB" => [10_000, 20_000], "1 MB" => [1_000_000, 300] }.each do |size, (text_bytes, count)|
    slug = size.delete(" ").downcase
    scenario "payload-#{slug}", also: PEERS, large_payloads: text_bytes > 100_000 do
      figure :"payload_#{slug}", "Drain of #{size} payloads, jobs/s"
      measure do
        produce(count, text_bytes:, batch: 10)
        drain(count).rate
      end
    end
  end

  scenario "failing", also: PEERS do
    figure :failing, "Drain in which every job fails, jobs/s"
    measure do
      produce(jobs / 10, job: "Fail")
      drain(jobs / 10).rate
    end
  end

  scenario "sleeping", also: PEERS, max_runs: 1 do
    figure :sleeping, "5 ms jobs on 100 threads, % of the ideal rate", at_least(90)
    measure do
      produce(30_000, job: "Nap")
      ideal = 100 / 0.005
      100 * drain(30_000, concurrency: 100, sleep_ms: 5).rate / ideal
    end
  end

  # The ideal hands each job, in order, to the thread that is free first.
  scenario "mixed-lengths", max_runs: 1 do
    figure :mixed_lengths, "Jobs of 0 to 200 ms on 10 threads, % of the ideal rate", at_least(90)
    measure do
      random = Random.new(Mix::SEED)
      lengths = ([0..0] * 900) + ([1000..10_000] * 95) + ([50_000..200_000] * 5)
      naps = Array.new(20_000) { random.rand(lengths.sample(random:)) }
      ends = naps.each_with_object([0] * 10) { |nap, threads| threads[threads.index(threads.min)] += nap }
      produce(naps.size, mix: mix_of(naps.map { ["Bench::Sleep", "default", "[#{_1}]"] }))
      100 * drain(naps.size, concurrency: 10).rate / (1e6 * naps.size / ends.max)
    end
  end
end
