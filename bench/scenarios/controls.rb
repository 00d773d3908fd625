# frozen_string_literal: true

# What flags, switches, pauses, limits and deduplication cost.
module Bench
  class Trial
    # The rate of jobs that do not count themselves, timed by a no-op on each side.
    def between_no_ops(count, **settings)
      produce(1)
      produce(count, **settings)
      produce(1)
      drain(2).rate * count
    end

    # Jobs a second that a worker gets through without running them.
    def skipping(count, switch)
      cli(switch, "Bench::Fail", "--yes")
      between_no_ops(count, job: "Fail")
    end
  end

  scenario "flags" do
    figure :flags, "Drain with 1,000 flags defined, jobs/s",
           at_least(0.9, times: "interlock", at: :drain)
    measure do
      redis.pipelined do |pipeline|
        1000.times do |number|
          pipeline.sadd("flipper_features", ["drop_sidekiq_jobs_Other#{number}"])
          pipeline.hset("drop_sidekiq_jobs_Other#{number}", "boolean", "true")
        end
      end
      produce(jobs)
      drain(jobs).rate
    end
  end

  scenario "dropping" do
    figure :dropping, "Dropping, jobs/s", at_least(0.9, times: "interlock", at: :drain)
    measure { skipping(jobs, "drop") }
  end

  scenario "deferring" do
    figure :deferring, "Deferring, jobs/s", at_least(5, times: PEERS, at: :drain)
    measure { skipping(jobs / 4, "defer") }
  end

  scenario "parking" do
    figure :parking, "Parking, jobs/s", at_least(5, times: PEERS, at: :drain)
    measure { skipping(jobs, "pause") }
  end

  scenario "releasing" do
    figure :releasing, "Unpaced release of 1,000,000 parked, jobs/s",
           at_least(5, times: PEERS, at: :drain)
    measure do
      cli("pause", "Bench::Noop", "--yes")
      produce(jobs)
      worker = consume(count: jobs)
      wait_for("the jobs to be parked") { redis.llen("queue:default").zero? }
      cli("resume", "Bench::Noop", "--rate", "unlimited")
      collect(1, "last", from: [worker])
      worker.rate
    end
  end

  scenario "deduplicated" do
    figure :unique_enqueue, "Enqueue deduplicated jobs in batches, jobs/s",
           at_least(3, times: PEERS, at: :drain)
    figure :unique_drain, "Drain of deduplicated jobs, jobs/s", at_least(3, times: PEERS, at: :drain)
    measure { [produce(jobs / 4, job: "Unique").rate, drain(jobs / 4).rate] }
  end

  LIMITS = { "concurrency" => "5", "rate" => "10000000/s" }.freeze

  LIMITS.each do |kind, limit|
    scenario "limited-#{kind}" do
      figure :"limited_#{kind}", "Drain under a #{kind} limit of #{limit}, jobs/s",
             at_least(3, times: PEERS, at: :drain)
      measure do
        cli("limit", "Bench::Noop", "--#{kind}", limit)
        produce(jobs / 2)
        drain(jobs / 2).rate
      end
    end
  end
end
