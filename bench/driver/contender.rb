# frozen_string_literal: true

module Bench
  BINARIES = File.expand_path(ENV.fetch("BENCH_BINARIES", "#{__dir__}/../../build/bench"))

  # A system under test. `jobs` keeps it draining for a few seconds. `concurrency` is where a peer
  # drains fastest; 0 leaves the system's default.
  Contender = Struct.new(:name, :command, :concurrency, :jobs)

  sources = File.expand_path("../contenders", __dir__)

  CONTENDERS = [
    ["interlock", ["#{BINARIES}/bench_interlock"], 0, 1_000_000],
    ["bare", ["#{BINARIES}/bench_bare"], 0, 1_000_000],
    ["sidekiq", ["ruby", "#{sources}/sidekiq.rb"], 10, 40_000],
    ["bullmq", ["node", "#{sources}/bullmq.js"], 200, 80_000],
    ["bee-queue", ["node", "#{sources}/bee-queue.js"], 1000, 100_000]
  ].to_h { |row| [row.first, Contender.new(*row)] }.freeze

  PEERS = %w[sidekiq bullmq bee-queue].freeze
end
