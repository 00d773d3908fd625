# frozen_string_literal: true

require "json"

require_relative "scenario"

module Bench
  # What a session measured. Tables and the chart are made from this alone, so they can be made
  # again from its JSON.
  class Results
    def self.parse(json) = new(**JSON.parse(json, symbolize_names: true, allow_nan: true).slice(:trials, :failures))

    attr_reader :trials, :failures

    def initialize(trials: [], failures: [])
      @trials = trials
      @failures = failures
    end

    def add(scenario, contender, values, longest_call)
      values = scenario.figures.map(&:key).zip(values).to_h.compact
      trials << { scenario: scenario.name, contender:, values:, longest_call: longest_call.to_h }
    end

    def add_failure(scenario, contender, message)
      failures << { scenario: scenario.name, contender:, message: message.scrub }
    end

    def failed?(scenario, contender)
      failures.any? { _1[:scenario] == scenario.name && _1[:contender] == contender }
    end

    def scenarios = Bench.scenarios.values.select { |each| trials.any? { _1[:scenario] == each.name } }
    def samples(figure, contender = "interlock") = trials_of(contender).filter_map { _1[:values][figure] }
    def median(...) = Bench.percentiles(samples(...), 50).first

    # Interlock's longest call in each round.
    def longest_calls(scenario)
      trials_of("interlock").filter_map { _1[:longest_call] if _1[:scenario] == scenario.name }
    end

    private

    def trials_of(contender) = trials.select { |trial| trial[:contender] == contender }
  end
end
