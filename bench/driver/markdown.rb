# frozen_string_literal: true

module Bench
  # Numbers and tables as the docs write them.
  module Markdown
    module_function

    # Three significant digits, which is more than any figure here repeats to.
    def number(value)
      return "" if value.nil?
      return value.to_s unless value.finite?

      rounded = format("%.3g", value).to_f
      return format("%g", rounded.round(4)) if rounded.abs < 100

      rounded.round.to_s.gsub(/\B(?=(\d{3})+\z)/, ",")
    end

    def bold_unless(met, text) = met == false ? "**#{text}**" : text

    # Leaves out a column that is empty in every row.
    def table(header, rows)
      columns = [header, *rows].transpose.reject { |_, *cells| cells.all?(&:empty?) }
      padded = columns.map do |title, *cells|
        width = [title, *cells].map(&:size).max
        [title, "-" * width, *cells].map { |cell| cell.ljust(width) }
      end
      padded.transpose.map { |row| "| #{row.join(" | ")} |" }.join("\n")
    end
  end
end
