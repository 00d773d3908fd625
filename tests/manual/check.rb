# frozen_string_literal: true

# ruby tests/manual/check.rb BUILD_DIR PAGE...

require_relative "checker"

build_dir = Pathname(ARGV.shift).expand_path
mistakes = ARGV.flat_map { |path| Manual::Checker.new(Manual::Page.new(path), build_dir).mistakes }
abort mistakes.join("\n\n") unless mistakes.empty?
