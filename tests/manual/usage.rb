# frozen_string_literal: true

require "open3"
require "shellwords"
require_relative "page"

module Manual
  # Reads shell text without running it.
  module Shell
    HERE_DOCUMENT = /<<-?\s*['"]?(\w+)['"]?(.*\n)(?:.*\n)*?\s*\1$/
    TOKEN = /(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$(?!\()|[^\s'"\\$;&|()<>])+|\d?[<>]+&?(?!\()|\S|\n/m
    COMMENT = /('[^']*'|"(?:\\.|[^"\\])*")|(?:^|\s)#.*/
    PREFIX = /\A(\w+=|(if|then|else|elif|while|until|do|time|exec|!|\{)\z)/

    # The simple commands in the text, as lists of words, without variables set and redirections.
    def self.commands(text)
      tokens = text.gsub(HERE_DOCUMENT, '\2').gsub("\\\n", " ").gsub(COMMENT, '\1').scan(TOKEN)
      tokens.slice_before(/\A[\n;&|()$]\z/).filter_map do |command|
        words = command.grep_v(/\A[\n;&|()$]\z/).take_while { |word| word !~ /\A\d?[<>]/ }
        words = words.drop_while { |word| word.match?(PREFIX) }.map { |word| word.shellsplit.join }
        words unless words.empty?
      end
    end

    def self.check_syntax(text)
      output, status = Open3.capture2e("bash", "-n", stdin_data: text)
      raise Mistake, output unless status.success?
    end
  end

  # Checks that a command and its options exist, without doing what it says.
  class Usage
    INTERLOCK = %r{(\A|/)interlock\z}
    OUR_SCRIPT = %r{\A(\./)?(scripts|\.ci)/}

    def initialize(build_dir)
      @interlock = build_dir.join("interlock").to_s
      @outputs = Hash.new { |outputs, argv| outputs[argv] = Open3.capture2e(*argv).first }
    end

    def check(words)
      program, *arguments = words.take_while { |word| word != "--" }
      case program
      when "sudo" then check(arguments.drop_while { |word| word.match?(/\A-|=/) })
      when INTERLOCK then check_interlock([], arguments)
      when OUR_SCRIPT then check_script(program, arguments)
      when nil, %r{[/$]} then nil # The reader's own.
      else check_program(program, arguments)
      end
    end

    private

    def help(*argv) = @outputs[[*argv, "--help"]]

    def check_interlock(path, arguments)
      text = help(@interlock, *path)
      name = ["interlock", *path].join(" ")
      unless text.match?(/^Usage:.*COMMAND/) && arguments.first&.match?(/\A[a-z]/)
        return require_words(name, options(arguments), text)
      end

      arguments.first.split("|").each do |word|
        raise Mistake, "#{name} has no command #{word}" if help(@interlock, *path, word) == text

        check_interlock([*path, word], arguments.drop(1))
      end
    end

    # Our scripts build before they read their arguments, so their sources have to stand in.
    def check_script(script, arguments)
      raise Mistake, "there is no #{script}" unless ROOT.join(script).exist?

      name = File.basename(script)
      files = [ROOT.join(script), *ROOT.glob("{scripts/#{name}s,tests/#{name},#{name}}/{,*/}*")]
      text = files.select(&:file?).map { |file| "#{file}\n#{file.binread}" }.join("\n")
      text += help("ctest").b if text.include?("ctest")
      values = arguments.each_cons(2).select { |option, _| option.start_with?("-") }.map(&:last)
      require_words(script, options(arguments) + (arguments - values).grep(/\A[a-z][a-z-]*\z/), text)
    end

    def check_program(program, arguments)
      case @outputs[["bash", "-c", 'type -t "$0"', program]].chomp
      when "" then raise Mistake, "there is no program #{program}"
      when "file"
        long = options(arguments).grep(/\A--/)
        return if long.empty?

        # These two have their own options, and list them when they are given nothing.
        mode = program == "cmake" && (long & %w[--build --install]).first
        require_words(program, long, mode ? @outputs[[program, mode]] : help(program))
      end
    end

    def options(arguments)
      arguments.flat_map { |word| word.split("|") }.filter_map { |word| word[/\A\[?(--[a-z][\w-]*|-[a-zA-Z]\b)/, 1] }
    end

    def require_words(name, words, text)
      unknown = words.find { |word| !text.match?(/(?<![\w-])#{Regexp.escape(word)}(?![\w-])/) }
      raise Mistake, "#{name} does not know #{unknown}" if unknown
    end
  end
end
