# frozen_string_literal: true

require_relative "markdown"
require_relative "scenario"

module Bench
  # How one figure of Interlock's stands against one target. `ratio` and `met` are nil unless
  # everything that they depend on was measured.
  class Verdict
    attr_reader :ratio, :met

    def initialize(target, figure, results)
      @target = target
      @figure = figure
      value = results.median(figure.key)
      rivals = target.contenders.map { |name| results.median(target.figure, name) }
      return unless value && rivals.all?

      @ratio = value.fdiv(target.best(rivals)) if target.relative?
      @met = target.met_by?(ratio || value)
    end

    def wording
      bound = "#{@target.comparison == :>= ? "≥" : "≤"} #{@target.factor}"
      @target.relative? ? "#{bound}× #{reference}" : bound
    end

    def result
      return if met.nil?

      word = met ? "met" : "missed"
      Markdown.bold_unless(met, ratio ? "#{Markdown.number(ratio)}×" : word)
    end

    def to_h = { target: wording, ratio:, met: }

    private

    def reference
      rival = @target.contenders.one? ? @target.contenders.first : "best peer"
      return rival if @target.figure == @figure.key

      scenario = Bench.scenario_yielding(@target.figure)
      same_row = scenario.figures.any? { _1.key == @target.figure && _1.title == @figure.title }
      what = same_row && scenario.column ? %("#{scenario.column}") : @target.figure.to_s.tr("_", " ")
      rival == "interlock" ? what : "#{rival}'s #{what}"
    end
  end
end
