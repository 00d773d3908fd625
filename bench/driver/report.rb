# frozen_string_literal: true

require "json"

module Bench
  # A session's medians beside their targets, as JSON or as a Markdown table.
  class Report
    def initialize(session)
      @session = session
      @figures = session.scenarios.flat_map(&:figures).map { |figure| describe(figure) }
    end

    def json
      failures = @session.failures.map do |(scenario, contender), message|
        { scenario:, contender:, message: message.scrub }
      end
      JSON.pretty_generate(figures: @figures, failures:)
    end

    def table
      names = CONTENDERS.keys & @figures.flat_map { |figure| figure[:medians].keys }
      header = ["Figure", *names, "Target", "Ratio", "Met"]
      rows = @figures.flat_map { |figure| rows_of(figure, names) }
      widths = [header, *rows].transpose.map { |column| column.map(&:size).max }
      [header, widths.map { "-" * _1 }, *rows].map do |row|
        "| #{row.zip(widths).map { |cell, width| cell.ljust(width) }.join(" | ")} |"
      end
    end

    private

    def describe(figure)
      samples = CONTENDERS.keys.to_h { [_1, @session.samples(figure.key, _1)] }.reject { _2.empty? }
      medians = samples.keys.to_h { [_1, @session.median(figure.key, _1)] }
      targets = figure.targets.map { |target| judge(target, figure.key, medians["interlock"]) }
      { key: figure.key, title: figure.title, medians:, samples:, targets: }
    end

    # `ratio` and `met` are nil unless everything that they depend on was measured.
    def judge(target, key, value)
      verdict = { target: wording(target, key), reference: nil, ratio: nil, met: nil }
      return verdict unless value
      return verdict.merge(met: target.met_by?(value)) unless target.relative?

      rivals = target.contenders.map { |name| @session.median(target.figure, name) }
      return verdict unless rivals.all?

      reference = target.best(rivals)
      ratio = value.fdiv(reference)
      verdict.merge(reference:, ratio:, met: target.met_by?(ratio))
    end

    def wording(target, key)
      bound = "#{target.comparison} #{target.factor}"
      return bound unless target.relative?

      rival = target.contenders.one? ? target.contenders.first : "best peer"
      "#{bound} x #{rival}#{"'s #{target.figure}" unless target.figure == key}"
    end

    def rows_of(figure, names)
      lead = [figure[:title], *names.map { |name| number(figure[:medians][name]) }]
      verdicts = figure[:targets].map do |verdict|
        met = { true => "yes", false => "NO" }.fetch(verdict[:met], "")
        [verdict[:target], number(verdict[:ratio]), met]
      end
      verdicts << ["", "", ""] if verdicts.empty?
      verdicts.each_with_index.map { |cells, index| (index.zero? ? lead : lead.map { "" }) + cells }
    end

    def number(value)
      return "" if value.nil?
      return format("%.2f", value) if value.is_a?(Float) && value < 100

      value.round.to_s.gsub(/\B(?=(\d{3})+\z)/, ",")
    end
  end
end
