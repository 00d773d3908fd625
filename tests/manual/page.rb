# frozen_string_literal: true

require "pathname"

module Manual
  ROOT = Pathname(__dir__).join("../..").realpath
  CONTEXT = Pathname(__dir__).join("context").realpath

  # Something on a page is wrong.
  class Mistake < StandardError; end

  # A fenced block. `line` is that of its opening fence, and `section` the anchor of its heading.
  Block = Struct.new(:language, :marks, :text, :line, :section) do
    # A first line such as `# config/sidekiq.yml` names the file that the block shows.
    def file = text[%r{\A(?:#|--) ([\w./-]+\.(?:yml|sql))$}, 1]
  end

  # One Markdown file.
  class Page
    FENCED = /^(?<indent> *)(?<fence>`{3,}|~{3,})(?<info>.*)\n(?<text>(?:.*\n)*?) *\k<fence> *$/

    attr_reader :path

    def initialize(path)
      @path = Pathname(path).expand_path
      @source = @path.read(encoding: "UTF-8")
      # Blocks leave their lines behind, so that line numbers hold.
      @prose = @source.gsub(FENCED) { |block| "\n" * block.count("\n") }
    end

    def context(extension) = CONTEXT.join(path.basename.sub_ext(extension))

    def at(line) = "#{path.relative_path_from(ROOT)}:#{line}"

    def blocks
      @blocks ||= matches(@source, FENCED).map do |match, line|
        language, *marks = match[:info].split
        section = headings.select { |_, start| start < line }.last&.first
        Block.new(language, marks, match[:text].gsub(/^#{match[:indent]}/, ""), line, section)
      end
    end

    # Each of these lists pairs of a text and its line.

    def unclosed_fences = matches(@prose, /^ *(```|~~~)/)

    def code_spans = matches(@prose, /`([^`]+)`/).map { |span, line| [span[1].tr("\n", " "), line] }

    def links = matches(@prose, /\]\(([^)\s]+)\)/).map { |link, line| [link[1], line] }

    def headings
      matches(@prose, /^#+ (.*)/).map do |heading, line|
        [heading[1].downcase.gsub(/[^\w -]/, "").tr(" ", "-"), line]
      end
    end

    private

    def matches(text, pattern)
      text.enum_for(:scan, pattern).map { [Regexp.last_match, Regexp.last_match.pre_match.count("\n") + 1] }
    end
  end
end
