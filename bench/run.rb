# frozen_string_literal: true

# The benchmark's command line. scripts/bench installs and builds what it needs, then runs this.

require "optparse"

require_relative "driver/chart"
require_relative "driver/report"
require_relative "driver/session"

Dir["#{__dir__}/scenarios/*.rb"].each { |file| require file }

def check_names(kind, names, known)
  unknown = names - known
  return if unknown.empty?

  raise OptionParser::InvalidArgument, "no #{kind} #{unknown.first.inspect} (#{known.join(", ")})"
end

POSITIVE = /\A[1-9]\d*\z/
groups = Bench.scenarios.values.group_by(&:group)
choices = groups.merge(Bench.scenarios.transform_values { [_1] })
options = {}
parser = OptionParser.new(<<~USAGE) do |flags|
  Usage: scripts/bench [OPTIONS] [SCENARIO|GROUP]...

  #{groups.map { |group, scenarios| "#{group}: #{scenarios.map(&:name).join(" ")}" }.join("\n")}

USAGE
  flags.on("--only NAMES", Array, "Run just these: #{Bench::CONTENDERS.keys.join(",")}")
  flags.on("--runs N", POSITIVE, "Take the median of N runs (3, or 1 where noise does not matter)", &:to_i)
  flags.on("--concurrency N", POSITIVE, "Replace each contender's own concurrency", &:to_i)
  flags.on("--json", "Print JSON, with every sample")
  flags.on("--save FILE", "Also write that JSON to a file")
  flags.on("--load FILE", "Measure nothing, and report a saved run")
  flags.on("--chart FILE", "Draw the drain rates as an SVG")
end

begin
  names = parser.parse(ARGV, into: options)
  check_names("scenario", names, choices.keys)
  check_names("contender", options.fetch(:only, []), Bench::CONTENDERS.keys)
  options.values_at(:save, :chart).compact.each { |file| File.realpath(File.dirname(file)) }
  results = Bench::Results.parse(File.read(options[:load])) if options[:load]
rescue OptionParser::ParseError, SystemCallError, JSON::ParserError => e
  warn "bench: #{e.message[0, 2000]}"
  exit 2
end

scenarios = names.empty? ? Bench.scenarios.values : choices.values_at(*names).flatten.uniq
results ||= Bench::Session.new(scenarios, **options.slice(:runs, :only, :concurrency)).run
report = Bench::Report.new(results)
File.write(options[:save], report.json) if options[:save]
puts options[:json] ? report.json : report.markdown
begin
  File.write(options[:chart], Bench::Chart.new(results).svg) if options[:chart]
rescue Bench::Failure => e
  abort "bench: #{e.message}"
end
exit results.failures.empty?
