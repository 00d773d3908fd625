# frozen_string_literal: true

require_relative "contender"

module Bench
  # An entry of Redis's SLOWLOG. It is wall time, so it includes any wait for a core.
  class SlowCall
    NOTICED_MS = 1
    TARGET_MS = 10
    START_BYTES = 100
    OPTIONS = ["--slowlog-log-slower-than", NOTICED_MS * 1000, "--slowlog-max-len", 100_000].freeze

    # The longest call that these servers remember of any client but `except`.
    def self.longest(clients, except:)
      entries = clients.flat_map { |client| client.slowlog(:get, -1) }.reject { _1.last == except }
      _id, _time, microseconds, words = entries.max_by { |entry| entry[2] }
      words ? new(microseconds / 1000.0, describe(*words)) : new(0.0, "")
    end

    def self.describe(command, subject = "", *)
      script = script_names[subject.b[0, START_BYTES]]
      "#{command.upcase} #{script || subject.scrub[/\A[[:print:]]{0,40}/]}".strip
    end

    # The log has a script's digest or the start of its text, and the build knows which is which.
    def self.script_names
      @script_names ||= Dir["#{BINARIES}/../src/generated/*/scripts.hpp"].each_with_object({}) do |file, names|
        File.binread(file).scan(/\{"(\w+)", "(\h{40})", R"lua\((.{#{START_BYTES}})/mo) do |name, *marks|
          marks.each { |mark| names[mark] = "#{name}.lua" }
        end
      end
    end
    private_class_method :describe, :script_names

    attr_reader :milliseconds, :command

    def initialize(milliseconds, command)
      @milliseconds = milliseconds
      @command = command
    end

    def to_h = { milliseconds:, command: }
    def to_s = command.empty? ? "under #{NOTICED_MS} ms" : format("%.1f ms, %s", milliseconds, command)
  end
end
