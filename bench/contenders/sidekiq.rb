# frozen_string_literal: true

# The Sidekiq contender. bench/README.md describes the protocol.

require "sidekiq/cli" if ARGV.first == "consume" # before Sidekiq loads, this makes it a server
require "sidekiq"

Redis.silence_deprecations = true
Redis.sadd_returns_boolean = false

module Bench
  ACTION, *pairs = ARGV
  SETTINGS = pairs.to_h { |pair| pair.split("=", 2) }
                  .to_h { |name, value| [name.to_sym, Integer(value, exception: false) || value] }
  QUEUES = ["default", *(1...SETTINGS[:queues]).map { |number| "queue#{number}" }].freeze
  QUEUE_STRIDE = 7919 # a prime, so that jobs hop through all the queues
  EVENTS = File.open(SETTINGS[:events], "a").tap { |file| file.sync = true }

  def self.now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :microsecond)
  def self.report(event, number) = EVENTS.write("#{event} #{number} #{now}\n")
  def self.nap = sleep(SETTINGS[:sleep_ms] / 1000.0)

  @started = 0
  @lock = Mutex.new

  def self.count
    started = @lock.synchronize { @started += 1 }
    report("first", started) if started == 1
    report("last", started) if started == SETTINGS[:count]
  end

  class Noop
    include Sidekiq::Worker
    def perform(_number, _text) = Bench.count
  end

  class Nap
    include Sidekiq::Worker
    def perform(_number, _text)
      Bench.count
      Bench.nap
    end
  end

  class Fail
    include Sidekiq::Worker
    def perform(_number, _text)
      Bench.count
      raise "failed on purpose"
    end
  end

  class Timed
    include Sidekiq::Worker
    def perform(due, _text) = Bench.report("due", due)
  end

  class Traced
    include Sidekiq::Worker
    def perform(number, _text)
      Bench.report("start", number)
      Bench.nap
      Bench.report("finish", number)
    end
  end

  class Producer
    def initialize
      @job = Bench.const_get(SETTINGS[:job])
      @text = "x" * SETTINGS[:text_bytes]
      @count, @batch, @rate, @delay_ms = SETTINGS.values_at(:count, :batch, :rate, :delay_ms)
    end

    def run
      Sidekiq.redis(&:ping)
      Bench.report("first", 0)
      @batch > 1 ? in_bulk : one_by_one
      Bench.report("last", @count)
    end

    private

    def in_bulk
      @count.times.each_slice(@batch) do |numbers|
        push_bulk("args" => numbers.map { |number| [number, @text] })
      end
    end

    def one_by_one
      @count.times do |number|
        sleep(1.0 / @rate) if @rate.positive?
        argument = @job == Timed ? Bench.now + (@delay_ms * 1000) : number
        push("args" => [argument, @text], "queue" => QUEUES[number * QUEUE_STRIDE % QUEUES.size])
      end
    end

    def push(fields) = Sidekiq::Client.push(complete(fields))
    def push_bulk(fields) = Sidekiq::Client.push_bulk(complete(fields))

    def complete(fields)
      fields["class"] = @job
      fields["at"] = Time.now.to_f + (@delay_ms / 1000.0) if @delay_ms.positive?
      fields
    end
  end

  def self.consume
    cli = Sidekiq::CLI.instance
    cli.parse(["-r", __FILE__, "-c", SETTINGS[:concurrency].to_s, *QUEUES.flat_map { ["-q", _1] }])
    Sidekiq.logger.level = Logger::WARN if SETTINGS[:logs].zero?
    cli.run(boot_app: false)
  end
end

Bench::ACTION == "consume" ? Bench.consume : Bench::Producer.new.run
