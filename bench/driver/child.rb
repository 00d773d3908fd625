# frozen_string_literal: true

require "etc"

module Bench
  class Failure < StandardError; end

  Event = Struct.new(:name, :number, :microseconds) do
    def seconds = microseconds / 1e6
  end

  # A process that a trial started. Its files are `prefix.log` and `prefix.events`.
  class Child
    attr_reader :pid

    def initialize(command, prefix:, env: {})
      @prefix = prefix
      @pid = Process.spawn(env, *command, chdir: File.dirname(prefix), in: File::NULL,
                                          %i[out err] => "#{prefix}.log")
    rescue SystemCallError => e
      raise Failure, "cannot start #{command.first}: #{e.message}"
    end

    # The exit status, or nil while it runs.
    def status = @status ||= Process.wait2(pid, Process::WNOHANG)&.last

    def kill
      return if status

      Process.kill(:KILL, pid)
      @killed = true
      @status = Process.wait2(pid).last
    end

    def check_health
      return if @killed || status.nil? || status.success?

      last_words = File.readlines("#{@prefix}.log").last(10).join
      raise Failure, "#{File.basename(@prefix)} ended (#{status}):\n#{last_words}"
    end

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

    def cpu_seconds
      user, system = File.read("/proc/#{pid}/stat").rpartition(")").last.split.values_at(11, 12)
      (user.to_f + system.to_f) / Etc.sysconf(Etc::SC_CLK_TCK)
    end
  end
end
