# frozen_string_literal: true

require "open3"
require_relative "page"

module Manual
  # Compiles a page's C++ against the public headers.
  class Cpp
    INCLUDE = /^#include.*$/
    DECLARATION = %r{\A(\s|//.*)*(struct|class|enum|namespace|template|static|void|TEST\w*)\b}
    FLAGS = %w[-std=c++20 -fsyntax-only -Wall -Werror -Wno-unused -x c++].freeze

    def initialize(page)
      @page = page
    end

    def check(blocks)
      programs, fragments = blocks.partition { |block| block.text.include?("int main(") }
      programs.each { |block| compile(located(block, block.text)) }
      compile(with_context(fragments)) unless fragments.empty?
    end

    private

    def located(block, text) = "#line #{block.line + 1} \"#{@page.path}\"\n#{text}"

    def with_context(fragments)
      context = [CONTEXT.join("every_page.hpp"), @page.context(".hpp")].select(&:exist?)
      includes = fragments.flat_map { |block| block.text.scan(INCLUDE) }
      includes += context.map { |file| "#include \"#{file}\"" }
      [*includes, fragments.reverse.inject("") { |later, block| scoped(block, later) }].join("\n")
    end

    # Later blocks see what earlier ones declare, and may declare it anew, so the namespaces nest.
    def scoped(block, later)
      text = block.text.gsub(INCLUDE, "")
      if text.match?(DECLARATION)
        "namespace line_#{block.line} {\n#{located(block, text)}#{later}}\n"
      else
        "auto line_#{block.line}() {\n#{located(block, text)}}\n#{later}"
      end
    end

    def compile(source)
      folders = [ROOT.join("include"), ROOT.join("examples"), `pg_config --includedir`.chomp]
      output, status = Open3.capture2e(ENV.fetch("CXX", "c++"), *FLAGS, *folders.map { |each| "-I#{each}" }, "-",
                                       stdin_data: source)
      raise Mistake, "it does not compile:\n#{output}" unless status.success?
    end
  end
end
