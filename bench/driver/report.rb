# frozen_string_literal: true

require "json"

require_relative "markdown"
require_relative "slow_call"
require_relative "verdict"

module Bench
  # Medians beside their targets, as JSON or as Markdown with a section for each file of scenarios.
  class Report
    include Markdown

    Cell = Struct.new(:row, :column, :value, :rounds, :verdicts)

    def initialize(results)
      @results = results
    end

    def json
      figures = @results.scenarios.flat_map(&:figures).map do |figure|
        medians = CONTENDERS.keys.to_h { [_1, @results.median(figure.key, _1)] }.compact
        { key: figure.key, title: figure.title, medians:, targets: verdicts(figure).map(&:to_h) }
      end
      JSON.pretty_generate({ figures:, trials: @results.trials, failures: @results.failures },
                           allow_nan: true)
    end

    def markdown
      sections = @results.scenarios.group_by(&:group).flat_map do |group, scenarios|
        tables = scenarios.group_by { _1.column.nil? }.values.map { figures_table(_1) }
        ["## #{group.capitalize}", *tables]
      end
      [*sections, *calculations, *longest_calls, *failures].join("\n\n")
    end

    private

    def verdicts(figure) = figure.targets.map { |target| Verdict.new(target, figure, @results) }

    def cells(scenario)
      scenario.figures.product(CONTENDERS.keys).filter_map do |figure, name|
        rounds = @results.samples(figure.key, name).size
        next if rounds.zero?

        ours = name == "interlock"
        row = scenario.column && !ours ? "#{figure.title} (#{name})" : figure.title
        Cell.new(row, scenario.column || name, @results.median(figure.key, name), rounds,
                 ours ? verdicts(figure) : [])
      end
    end

    def figures_table(scenarios)
      all = scenarios.flat_map { |scenario| cells(scenario) }
      columns = (CONTENDERS.keys | all.map(&:column)) & all.map(&:column)
      rows = all.group_by(&:row).map do |title, cells|
        verdicts = cells.flat_map(&:verdicts)
        [title, *columns.map { |column| number(cells.find { _1.column == column }&.value) },
         verdicts.map(&:wording).uniq.join("; "), verdicts.filter_map(&:result).join("; "),
         cells.map(&:rounds).min.to_s]
      end
      table(["", *columns, "Target", "Result", "Rounds"], rows)
    end

    def calculations
      Bench.calculations.flat_map do |title, calculation|
        header, *rows = calculation.call(@results)
        header ? ["## #{title}", table(header, rows)] : []
      end
    end

    def longest_calls
      rows = @results.scenarios.filter_map { longest_call_row(_1) }.sort_by(&:first).reverse
      return [] if rows.empty?

      ["## The longest Redis call of each scenario",
       table(["", "Worst round, ms", "Median round, ms", "Command", "Target"], rows.map(&:last))]
    end

    def longest_call_row(scenario)
      calls = @results.longest_calls(scenario)
      return if calls.empty?

      worst, command = calls.max_by { _1[:milliseconds] }.values_at(:milliseconds, :command)
      times = [worst, *Bench.percentiles(calls.map { _1[:milliseconds] }, 50)].map do |time|
        text = time.zero? ? "< #{SlowCall::NOTICED_MS}" : number(time)
        bold_unless(time <= SlowCall::TARGET_MS || scenario.large_payloads?, text)
      end
      [worst, [scenario.name, *times, command, scenario.large_payloads? ? "" : "≤ #{SlowCall::TARGET_MS}"]]
    end

    def failures
      lines = @results.failures.map { "- #{_1[:scenario]}, #{_1[:contender]}: #{_1[:message]}" }
      lines.empty? ? [] : ["## Failed", lines.join("\n")]
    end
  end
end
