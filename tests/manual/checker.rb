# frozen_string_literal: true

require "json"
require_relative "cpp"
require_relative "walkthrough"

module Manual
  # Decides how each part of a page is checked.
  class Checker
    # These change the machine or build the project, so a block that has one is not run.
    NEVER_RUN = /\A(sudo|apt|apt-get|dpkg|systemctl|journalctl|git|cmake|ctest|cpack)\z|#{Usage::OUR_SCRIPT}/
    # Nor may an example that is run reach past the test's own folder and services.
    OUTSIDE = %r{(?<![\w:/.@-])/(etc|usr|var|opt|run|srv|home|tmp)\b|redis-server|redis-cli.* -[hps] }
    ACTIONS = { "yaml" => "load_yaml", "ruby" => "run_ruby", "cmake" => "configure_project",
                "ini" => "verify_drop_in", "redis" => "run_redis", nil => "run_redis" }.freeze

    def initialize(page, build_dir)
      @page = page
      @usage = Usage.new(build_dir)
      @walkthrough = Walkthrough.new(page, build_dir)
      @mistakes = []
    end

    def mistakes
      cpp, others = @page.blocks.partition { |block| block.language == "cpp" }
      others.each { |block| noting(block.line) { check_block(block) } }
      check_prose
      noting { Cpp.new(@page).check(cpp) }
      noting { @walkthrough.run }
      @mistakes
    end

    private

    def noting(line = nil)
      yield
    rescue Mistake, JSON::ParserError => e
      @mistakes << "#{line ? @page.at(line) : @page.path.basename}: #{e.message}"
    end

    def check_block(block)
      case block.language
      when "sh", "bash" then check_shell(block, [[block.text, block.line, ""]])
      when "console" then check_shell(block, transcript(block))
      when "sql" then @walkthrough.add(block, "run_#{block.marks.first || "postgres"}")
      when "json" then JSON.parse(block.text)
      when *ACTIONS.keys then @walkthrough.add(block, ACTIONS[block.language])
      else raise Mistake, "nothing checks a block of #{block.language}; see tests/manual/README.md"
      end
    end

    # Each command of a `console` block, with its line and its output.
    def transcript(block)
      raise Mistake, "a console block begins with a command, after \"$ \"" unless block.text.start_with?("$ ")

      line = block.line + 1
      block.text.split(/^\$ /).drop(1).map do |part|
        command = part[/\A(.*\\\n)*.*\n/]
        [command, line, part.delete_prefix(command)].tap { line += part.count("\n") }
      end
    end

    def check_shell(block, parts)
      text = parts.map(&:first).join
      Shell.check_syntax(text)
      commands = Shell.commands(text)
      if block.marks.include?("unrun") || commands.any? { |words| words.first.match?(NEVER_RUN) }
        puts "#{@page.at(block.line)} is checked without being run."
        return commands.each { |words| @usage.check(words) }
      end
      raise Mistake, "running it would touch #{text[OUTSIDE]}; mark it `unrun`" if text.match?(OUTSIDE)

      parts.each do |command, line, output|
        @walkthrough.add(block, output.strip.empty? ? "run_shell" : "record_shell", command, line:, output:)
      end
    end

    def check_prose
      @page.unclosed_fences.each { |_, line| noting(line) { raise Mistake, "this block never ends" } }
      @page.code_spans.each do |code, line|
        words = code.delete("\\").split
        noting(line) { @usage.check(words) } if code.match?(%r{\A((build/)?interlock |scripts/[\w-]+( |\z))})
      end
      @page.links.each { |target, line| noting(line) { check_link(target) } }
    end

    def check_link(target)
      return if target.match?(/\A\w+:/)

      file, anchor = target.split("#")
      path = file.empty? ? @page.path : @page.path.dirname.join(file)
      found = path.exist? && (anchor.nil? || Page.new(path).headings.assoc(anchor))
      raise Mistake, "the link #{target} leads nowhere" unless found
    end
  end
end
