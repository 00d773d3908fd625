# frozen_string_literal: true

require "json"

require_relative "contender"

module Bench
  # How a Trial drives the stock binary.
  module Stock
    BINARY = File.expand_path("../interlock", BINARIES)

    def stock(*arguments, output: nil)
      start("interlock", output:) do
        ["env", "CLICKHOUSE_URL=#{@clickhouse_url}", "DATABASE_URL=#{@database_url}", BINARY, *arguments]
      end
    end

    # Runs it to its end, and returns its JSON answer, the seconds and the peak of its memory. With
    # `output`, the answer goes to that file instead.
    def timed_stock(*arguments, output: nil)
      began = now
      child = stock(*arguments, "--json", output:)
      peak = 0
      until child.status
        raise Failure, "#{arguments.join(" ")} did not end" if now - began > Trial::PATIENCE_SECONDS

        peak = [peak, child.peak_resident_mib].max
        sleep 0.005
      end
      seconds = now - began
      child.check_health
      [(JSON.parse(child.log.lines.grep(/\A[\[{]/).last) unless output), seconds, peak]
    end
  end
end
