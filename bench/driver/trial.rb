# frozen_string_literal: true

require "net/http"
require "socket"
require "tmpdir"
require "yaml"

require_relative "child"
require_relative "mix"
require_relative "redis_setups"
require_relative "slow_call"
require_relative "stock"

module Bench
  # One run of one scenario by one contender, on a Redis of its own. A scenario's `measure` block
  # runs inside a Trial, so the public methods are its vocabulary.
  class Trial
    include Mixing
    include RedisSetups
    include Stock

    PATIENCE_SECONDS = 90
    POLL_SECONDS = 0.05 # contenders keep their own time, so the driver can stay off the cores
    PRODUCER = { job: "Noop", text_bytes: 32, batch: 1000, threads: 1, rate: 0, delay_ms: 0 }.freeze
    CONSUMER = { count: 0, sleep_ms: 0, logs: 0 }.freeze

    # Returns the block's values and the longest Redis call.
    def self.run(contender, &)
      Dir.mktmpdir("interlock-bench") do |folder|
        trial = new(contender, folder)
        trial.start_redis
        [Array(trial.instance_exec(&)), trial.longest_call]
      ensure
        trial&.stop
      end
    end

    def initialize(contender, folder)
      @contender = contender
      @folder = folder
      @children = []
      @workers = []
    end

    def interlock? = @contender.name == "interlock"

    # As many jobs as this contender drains in a few seconds.
    def jobs = @contender.jobs

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

    def seconds_for
      began = now
      yield
      now - began
    end

    # Enqueues, and returns the finished producer.
    def produce(count, **settings) = finish(contend("produce", **PRODUCER, count:, **settings))

    # Obtains and cancels `count` leases, and returns the finished process.
    def cycle_leases(count, threads: 1) = finish(contend("cycle-leases", count:, threads:))

    # Starts a worker process.
    def consume(**settings)
      contend("consume", **CONSUMER, concurrency: @contender.concurrency, **settings)
        .tap { |worker| @workers << worker }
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

    # Starts a server of Interlock's, and returns it and its address once it is ready.
    def ready_server(**settings)
      address = "127.0.0.1:#{free_port}"
      server = consume(listen: address, **settings)
      wait_for("a server to be ready") do
        Net::HTTP.get_response(URI("http://#{address}/readyz")).is_a?(Net::HTTPOK)
      rescue Errno::ECONNREFUSED
        false
      end
      [server, address]
    end

    # Ends the workers and empties Redis, for another measurement in the same trial.
    def start_over
      @workers.each(&:kill)
      primaries.each { |node| node.client.flushall }
    end

    # Runs a subcommand of Interlock's command line, such as `cli("drop", "Bench::Noop", "--yes")`.
    def cli(*arguments) = run(*@contender.command, *arguments)

    # Replaces the configuration file of Interlock's servers and commands.
    def configure(**settings) = write_file("interlock.yml", JSON.parse(settings.to_json).to_yaml)

    # Returns the file's path.
    def write_file(name, text)
      FileUtils.mkdir_p(File.dirname("#{@folder}/#{name}"))
      "#{@folder}/#{name}".tap { |path| File.write(path, text) }
    end

    # Waits for `count` events from the workers together, and returns them.
    def collect(count, name, from:)
      wait_for("#{count} #{name} events") do
        events = from.flat_map { |worker| worker.events(name) }
        events if events.size >= count
      end
    end

    # The block's first true result, or nil when the time is up.
    def poll(seconds)
      began = now
      until (result = yield)
        @children.each(&:check_health)
        return if now > began + seconds

        sleep (now - began).clamp(0.005, POLL_SECONDS)
      end
      result
    end

    def wait_for(what, &)
      poll(PATIENCE_SECONDS, &) or raise Failure, "waited #{PATIENCE_SECONDS} s for #{what}"
    end

    def longest_call = SlowCall.longest(primaries.map(&:client), except: CLIENT_NAME)

    def stop
      primaries&.each { |node| node.client.close }
      @children.reverse_each(&:kill)
    end

    private

    def free_port = TCPServer.open("127.0.0.1", 0) { |socket| socket.addr[1] }

    def contend(action, **settings)
      start(action) do |prefix|
        pairs = { queues: 1, events: "#{prefix}.events", **settings }.map { |pair| pair.join("=") }
        [*@contender.command, action, *pairs]
      end
    end

    def start(role, output: nil)
      prefix = "#{@folder}/#{role}-#{@children.size}"
      env = { "REDIS_URL" => @url, "REDIS_PROVIDER" => nil, "LEASE_REDIS_URL" => nil,
              "DATABASE_URL" => nil }
      Child.new(yield(prefix), prefix:, env:, output:).tap { |child| @children << child }
    end

    def run(*command) = finish(start(File.basename(command.first)) { command })

    def finish(child)
      wait_for("a command to end") { child.status }
      child.tap(&:check_health)
    end
  end
end
