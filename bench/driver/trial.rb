# frozen_string_literal: true

require "redis"
require "socket"
require "tmpdir"

require_relative "child"

module Bench
  # One run of one scenario by one contender, on a Redis of its own. A scenario's `measure` block
  # runs inside a Trial, so the public methods are its vocabulary.
  class Trial
    PATIENCE_SECONDS = 90
    POLL_SECONDS = 0.05 # contenders keep their own time, so the driver can stay off the cores
    PRODUCER = { job: "Noop", text_bytes: 32, batch: 1000, threads: 1, rate: 0, delay_ms: 0 }.freeze
    CONSUMER = { count: 0, sleep_ms: 0, logs: 0 }.freeze

    def self.run(contender, &)
      Dir.mktmpdir("interlock-bench") do |folder|
        trial = new(contender, folder)
        trial.start_redis
        trial.instance_exec(&)
      ensure
        trial&.stop
      end
    end

    attr_reader :redis

    def initialize(contender, folder)
      @contender = contender
      @folder = folder
      @children = []
    end

    # As many jobs as this contender drains in a few seconds.
    def jobs = @contender.jobs

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

    # Enqueues, and returns the finished producer.
    def produce(count, **settings) = finish(contend("produce", **PRODUCER, count:, **settings))

    # Obtains and cancels `count` leases, and returns the finished process.
    def cycle_leases(count, threads: 1) = finish(contend("cycle-leases", count:, threads:))

    # Starts a worker process.
    def consume(**settings)
      contend("consume", **CONSUMER, concurrency: @contender.concurrency, **settings)
    end

    # Starts a worker process, and returns it once it has started `count` counted jobs.
    def drain(count, **settings)
      consume(count:, **settings).tap do |worker|
        wait_for("#{count} jobs to start") { worker.events("last").any? }
      end
    end

    # Starts a worker process, and returns it once it has shown that it takes jobs.
    def idle_worker(**settings)
      produce(1)
      drain(1, **settings)
    end

    # Runs a subcommand of Interlock's command line, such as `cli("drop", "Bench::Noop", "--yes")`.
    def cli(*arguments) = finish(start("cli") { [*@contender.command, *arguments] })

    # Waits for `count` events from the workers together, and returns them.
    def collect(count, name, from:)
      wait_for("#{count} #{name} events") do
        events = from.flat_map { |worker| worker.events(name) }
        events if events.size >= count
      end
    end

    # The block's first true result, or nil when the time is up.
    def poll(seconds)
      deadline = now + seconds
      until (result = yield)
        @children.each(&:check_health)
        return if now > deadline

        sleep POLL_SECONDS
      end
      result
    end

    def wait_for(what, &)
      poll(PATIENCE_SECONDS, &) or raise Failure, "waited #{PATIENCE_SECONDS} s for #{what}"
    end

    def start_redis
      port = TCPServer.open("127.0.0.1", 0) { |socket| socket.addr[1] }
      @url = "redis://127.0.0.1:#{port}"
      start("redis") { ["redis-server", "--bind", "127.0.0.1", "--port", port.to_s, "--save", ""] }
      # Its own log, unlike a PING, cannot be answered by a stranger who took the port first.
      wait_for("Redis") { File.read("#{@folder}/redis-0.log").include?("Ready to accept") }
      @redis = Redis.new(url: @url)
    end

    def stop
      @redis&.close
      @children.reverse_each(&:kill)
    end

    private

    def contend(action, **settings)
      start(action) do |prefix|
        pairs = { queues: 1, events: "#{prefix}.events", **settings }.map { |pair| pair.join("=") }
        [*@contender.command, action, *pairs]
      end
    end

    def start(role)
      prefix = "#{@folder}/#{role}-#{@children.size}"
      env = { "REDIS_URL" => @url, "REDIS_PROVIDER" => nil, "LEASE_REDIS_URL" => nil,
              "DATABASE_URL" => nil }
      Child.new(yield(prefix), prefix:, env:).tap { |child| @children << child }
    end

    def finish(child)
      wait_for("a command to end") { child.status }
      child.tap(&:check_health)
    end
  end
end
