# frozen_string_literal: true

require_relative "child"
require_relative "markdown"

module Bench
  # The drain rates as an SVG. It paints its own background, so that it stays readable where the
  # page's theme differs from the system's.
  class Chart
    Bar = Struct.new(:label, :figure, :contender)

    BARS = [
      ["Interlock", :drain, "interlock"],
      ["Interlock, varied jobs", :drain_loopback, "interlock"],
      ["Interlock, job logs on", :logged, "interlock"],
      ["Bare Redis, no parsing", :drain, "bare"],
      ["bee-queue", :drain, "bee-queue"],
      ["BullMQ", :drain, "bullmq"],
      ["Sidekiq", :drain, "sidekiq"]
    ].map { Bar.new(*_1) }.freeze
    TITLE = "Jobs a second that one worker process drains"
    WIDTH = 680
    TOP = 46
    ROW = 28
    LEFT = 180
    LONGEST = 410

    def initialize(results)
      @rates = BARS.to_h { |bar| [bar, results.median(bar.figure, bar.contender)] }.compact
      raise Failure, "a chart needs the scenario drain" if @rates.empty?
    end

    def svg
      height = TOP + (ROW * @rates.size) + 10
      <<~SVG
        <svg xmlns="http://www.w3.org/2000/svg" width="#{WIDTH}" height="#{height}" viewBox="0 0 #{WIDTH} #{height}" role="img">
        <title>#{TITLE}</title>
        <style>
        text { font: 14px system-ui, sans-serif; fill: #1f2328 }
        .title { font-weight: 600 } .paper { fill: #fff } .ours { fill: #0b62c4 } .other { fill: #7d8590 }
        @media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .paper { fill: #0d1117 } .ours { fill: #58a6ff } }
        </style>
        <rect class="paper" width="#{WIDTH}" height="#{height}" rx="6"/>
        <text class="title" x="16" y="28">#{TITLE}</text>
        #{@rates.each_with_index.map { |(bar, rate), index| row(bar, rate, TOP + (ROW * index)) }.join("\n")}
        </svg>
      SVG
    end

    private

    def row(bar, rate, top)
      length = (LONGEST * rate / @rates.values.max).round(1)
      <<~SVG.chomp
        <text x="#{LEFT - 10}" y="#{top + 14}" text-anchor="end">#{bar.label}</text>
        <rect class="#{bar.contender == "interlock" ? "ours" : "other"}" x="#{LEFT}" y="#{top}" width="#{length}" height="18"/>
        <text x="#{(LEFT + length + 8).round}" y="#{top + 14}">#{Markdown.number(rate)}</text>
      SVG
    end
  end
end
