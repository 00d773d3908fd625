# frozen_string_literal: true

# The benchmark's command line. scripts/bench installs and builds what it needs, then runs this.

require "optparse"

require_relative "driver/report"
require_relative "driver/session"

Dir["#{__dir__}/scenarios/*.rb"].each { |file| require file }

def check_names(kind, names, known)
  unknown = names - known
  return if unknown.empty?

  raise OptionParser::InvalidArgument, "no #{kind} #{unknown.first.inspect} (#{known.join(", ")})"
end

POSITIVE = /\A[1-9]\d*\z/
options = { runs: 3 }
parser = OptionParser.new(<<~USAGE) do |flags|
  Usage: scripts/bench [OPTIONS] [SCENARIO]...

  Scenarios: #{Bench.scenarios.keys.join(" ")}

USAGE
  flags.on("--only NAMES", Array, "Run just these: #{Bench::CONTENDERS.keys.join(",")}")
  flags.on("--runs N", POSITIVE, "Take the median of N runs (3)", &:to_i)
  flags.on("--concurrency N", POSITIVE, "Replace each contender's own concurrency", &:to_i)
  flags.on("--json", "Print JSON, with every sample")
end

begin
  names = parser.parse(ARGV, into: options).uniq
  check_names("scenario", names, Bench.scenarios.keys)
  check_names("contender", options.fetch(:only, []), Bench::CONTENDERS.keys)
rescue OptionParser::ParseError => e
  warn "bench: #{e.message}"
  exit 2
end

scenarios = names.empty? ? Bench.scenarios.values : Bench.scenarios.values_at(*names)
session = Bench::Session.new(scenarios, **options.except(:json))
session.run
report = Bench::Report.new(session)
puts options[:json] ? report.json : report.table
exit session.failures.empty?
