# frozen_string_literal: true

require_relative "contender"

module Bench
  # A number that a scenario yields.
  Figure = Struct.new(:key, :title, :targets)

  # A bound on Interlock's figure: `factor` itself, or `factor` times the best that `contenders`
  # reach in the figure `figure`.
  Target = Struct.new(:comparison, :factor, :contenders, :figure) do
    def relative? = contenders.any?
    def best(values) = comparison == :>= ? values.max : values.min
    def met_by?(value) = value.public_send(comparison, factor)
  end

  # What to measure and what to hold it against. The block of `Bench.scenario` runs inside one.
  class Scenario
    attr_reader :name, :group, :contenders, :max_runs, :column, :figures, :procedure

    # `also` lists who can run it besides Interlock. By default they do only if a target needs them.
    # Scenarios of one group that name a `column` share a table, with a row for each title.
    def initialize(name, group, also: [], max_runs: Float::INFINITY, column: nil, large_payloads: false)
      @name = name
      @group = group
      @contenders = ["interlock", *also]
      @max_runs = max_runs
      @column = column
      @large_payloads = large_payloads
      @figures = []
    end

    # Its Redis calls have no target.
    def large_payloads? = @large_payloads

    def figure(key, title, *targets)
      targets = targets.compact.each { |target| target.figure ||= key }
      @figures << Figure.new(key, title, targets)
    end

    def at_least(factor, times: [], at: nil) = Target.new(:>=, factor, Array(times), at)
    def at_most(factor, times: [], at: nil) = Target.new(:<=, factor, Array(times), at)

    # The block runs inside a Trial and returns the figures' values, in the order declared.
    def measure(&procedure) = @procedure = procedure

    def yields?(key) = figures.any? { |figure| figure.key == key }
  end

  def self.scenarios = @scenarios ||= {}
  def self.scenario_yielding(key) = scenarios.values.find { |scenario| scenario.yields?(key) }

  # Its group is the file that declares it.
  def self.scenario(name, **options, &declaration)
    group = File.basename(declaration.source_location.first, ".rb")
    scenarios[name] = Scenario.new(name, group, **options).tap { _1.instance_exec(&declaration) }
  end

  def self.calculations = @calculations ||= {}

  # The block gets the Results, and returns a header and rows of text, or nil.
  def self.calculation(title, &table) = calculations[title] = table

  def self.percentiles(values, *percents)
    values.sort.values_at(*percents.map { |percent| (values.size * percent / 100.0).ceil - 1 })
  end
end
