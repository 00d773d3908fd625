# frozen_string_literal: true

module Bench
  class Failure < StandardError; end

  Event = Struct.new(:name, :number, :microseconds) do
    def seconds = microseconds / 1e6
  end

  # A process that a trial started. Its files are `prefix.log` and `prefix.events`.
  class Child
    attr_reader :pid

    # `output` is a file for its standard output, which otherwise goes to the log.
    def initialize(command, prefix:, env: {}, output: nil)
      @prefix = prefix
      streams = output ? { out: output, err: log_path } : { %i[out err] => log_path }
      @pid = Process.spawn(env, *command.map(&:to_s), chdir: File.dirname(prefix), in: File::NULL,
                                                      **streams)
    rescue SystemCallError => e
      raise Failure, "cannot start #{command.first}: #{e.message}"
    end

    # The exit status, or nil while it runs.
    def status = @status ||= Process.wait2(pid, Process::WNOHANG)&.last

    def wait = @status || (@status = Process.wait2(pid).last)
    def signal(name) = Process.kill(name, pid)

    def kill
      return if status

      signal(:KILL)
      @killed = true
      wait
    end

    def check_health
      return if @killed || status.nil? || status.success?

      raise Failure, "#{File.basename(@prefix)} ended (#{status}):\n#{log.lines.last(10).join}"
    end

    def log_path = "#{@prefix}.log"
    def log = File.read(log_path, encoding: "UTF-8").scrub

    def events(name)
      path = "#{@prefix}.events"
      return [] unless File.exist?(path)

      File.read(path).scan(/^#{name} (\d+) (\d+)\n/).map { Event.new(name, _1.to_i, _2.to_i) }
    end

    # Jobs a second between the events `first` and `last`.
    def rate
      first, last = %w[first last].map { |name| events(name).first }
      (last.number - first.number) / (last.seconds - first.seconds)
    end

    def peak_resident_mib = File.read("/proc/#{pid}/status")[/^VmHWM:\s*(\d+)/, 1].to_i / 1024.0

    # The clock that clock_getcpuclockid(3) names. /proc counts only in hundredths of a second.
    def cpu_seconds = Process.clock_gettime((~pid << 3) | 2)
  end
end
