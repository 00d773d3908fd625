# frozen_string_literal: true

require_relative "scenario"
require_relative "trial"

module Bench
  # Runs the chosen scenarios, and whatever their targets refer to, and keeps the samples.
  class Session
    attr_reader :scenarios, :failures

    def initialize(scenarios, runs:, only: nil, concurrency: nil)
      @scenarios = scenarios
      @runs = runs
      @only = only
      @concurrency = concurrency
      @samples = Hash.new { |samples, key| samples[key] = [] }
      @failures = {}
    end

    # Contenders take turns within each round, so that a slow spell of the machine hits them alike.
    def run
      1.upto(@runs) do |round|
        plan.each do |scenario, name|
          next if round > scenario.max_runs || failures.key?([scenario.name, name])

          warn "#{round}/#{@runs} #{scenario.name}, #{name}: #{try(scenario, name)}"
        end
      end
    end

    def samples(figure, name) = @samples[[figure, name]]
    def median(figure, name) = Bench.percentiles(samples(figure, name), 50).first

    private

    def plan
      pairs = scenarios.flat_map { |scenario| entrants(scenario) + references(scenario) }.uniq
      pairs.select { |_, name| @only.nil? || @only.include?(name) }
    end

    def entrants(scenario) = [scenario].product(scenario.contenders & (@only || ["interlock"]))

    def references(scenario)
      return [] if @only && !@only.include?("interlock")

      scenario.figures.flat_map(&:targets).flat_map do |target|
        [Bench.scenarios.values.find { _1.yields?(target.figure) }].product(target.contenders)
      end
    end

    def try(scenario, name)
      contender = CONTENDERS.fetch(name).dup
      contender.concurrency = @concurrency if @concurrency
      values = Array(Trial.run(contender, &scenario.procedure))
      scenario.figures.zip(values) { |figure, value| samples(figure.key, name) << value if value }
      values.map { |value| value&.round(2) }.join(", ")
    rescue Failure => e
      failures[[scenario.name, name]] = e.message
    end
  end
end
