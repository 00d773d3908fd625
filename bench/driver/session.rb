# frozen_string_literal: true

require_relative "results"
require_relative "scenario"
require_relative "trial"

module Bench
  # Runs the chosen scenarios, and whatever their targets refer to.
  class Session
    USUAL_RUNS = 3

    def initialize(scenarios, runs: nil, only: nil, concurrency: nil)
      @scenarios = scenarios
      @runs = runs
      @only = only
      @concurrency = concurrency
      @results = Results.new
    end

    # Contenders take turns within each round, so that a slow spell of the machine hits them alike.
    def run
      rounds = @runs || USUAL_RUNS
      1.upto(rounds) do |round|
        plan.each do |scenario, name|
          next if (round > scenario.max_runs && !@runs) || @results.failed?(scenario, name)

          began = Time.now
          outcome = try(scenario, name)
          warn "#{round}/#{rounds} #{scenario.name}, #{name} (#{(Time.now - began).round(1)} s): #{outcome}"
        end
      end
      @results
    end

    private

    def plan
      pairs = @scenarios.flat_map { |scenario| entrants(scenario) + references(scenario) }.uniq
      pairs.select { |_, name| @only.nil? || @only.include?(name) }
    end

    def entrants(scenario) = [scenario].product(scenario.contenders & (@only || ["interlock"]))

    def references(scenario)
      return [] if @only && !@only.include?("interlock")

      scenario.figures.flat_map(&:targets).flat_map do |target|
        [Bench.scenario_yielding(target.figure)].product(target.contenders)
      end
    end

    def try(scenario, name)
      contender = CONTENDERS.fetch(name).dup
      contender.concurrency = @concurrency if @concurrency
      values, longest_call = Trial.run(contender, &scenario.procedure)
      @results.add(scenario, name, values, longest_call)
      "#{values.map { |value| value&.round(2) }.join(", ")}; longest call #{longest_call}"
    rescue Failure => e
      @results.add_failure(scenario, name, e.message)
      e.message
    end
  end
end
