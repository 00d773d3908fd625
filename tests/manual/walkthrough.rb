# frozen_string_literal: true

require "tmpdir"
require_relative "addresses"
require_relative "usage"

module Manual
  # Follows a page from top to bottom as a reader would, in one shell and one empty folder.
  class Walkthrough
    Step = Struct.new(:block, :line, :action, :text, :output)

    # A server that the page puts in the background is waited for like any other.
    BACKGROUND_SERVER = /(interlock .*?) +&( *(?:#.*)?)$/

    def initialize(page, build_dir)
      @page = page
      @build_dir = build_dir
      @addresses = Addresses.new
      @steps = []
    end

    # `action` is a function in stage.sh, and `output` what the page says that it prints.
    def add(block, action, text = block.text, line: block.line, output: "")
      text = @addresses.make_private(text.gsub(BACKGROUND_SERVER, '\1\2'))
      @steps << Step.new(block, line, action, text, output)
    end

    def run
      return if @steps.empty?

      Dir.mktmpdir do |folder|
        @folder = Pathname(folder)
        @steps.each { |step| @folder.join(step.line.to_s).write(step.text) }
        raise Mistake, "an example failed:\n#{@folder.join("log").read}" unless run_script

        @steps.each { |step| compare_output(step) }
      end
    end

    private

    def run_script
      @folder.join("script").write(script)
      shell = spawn("bash", @folder.join("script").to_s,
                    in: File::NULL, %i[out err] => @folder.join("log").to_s)
      Process.wait2(shell).last.success?
    end

    def script
      context = @page.context(".sh")
      lines = [["source", "#{__dir__}/stage.sh", @build_dir, @folder]]
      lines << ["source", context] if context.exist?
      lines += services(context.exist? ? context.read : "")
      lines << %w[hook before]
      @steps.chunk { |step| step.block.section.to_s }.each do |section, steps|
        lines << ["hook", "before_#{section.tr("-", "_")}"]
        lines += steps.map { |step| ["step", @page.at(step.line), step.action, step.block.file.to_s] }
      end
      lines << %w[hook after]
      lines.map { |words| "#{words.map(&:to_s).shelljoin}\n" }.join
    end

    # Those that the page or its context mentions.
    def services(context)
      text = context + @steps.map { |step| "#{step.action} #{step.text}" }.join
      lines = @addresses.redis_ports.map { |port| ["use_redis", port] }
      lines << ["use_postgres", *@addresses.databases] if text.match?(/postgres|psql|pg_dump|outbox|claims/)
      lines << ["use_clickhouse"] if text.match?(/CLICKHOUSE|interlock clickhouse|run_clickhouse/)
      lines
    end

    # The words that the page shows must come in their order.
    def compare_output(step)
      return if step.output.strip.empty?

      printed = @folder.join("#{step.line}.out").read(encoding: "UTF-8")
      rest = words(printed, step.block)
      words(step.output, step.block).each do |word|
        index = rest.index(word)
        raise Mistake, "#{@page.at(step.line)} does not print \"#{word}\", but:\n#{printed}" unless index

        rest = rest.drop(index + 1)
      end
    end

    # Numbers, times and hosts usually differ from run to run.
    def words(text, block)
      return text.split if block.marks.include?("exact")

      text.split.grep_v(/[\d@]/).flat_map { |word| word.scan(/[[:alpha:]]+/) }
    end
  end
end
