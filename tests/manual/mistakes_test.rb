# frozen_string_literal: true

# Each kind of wrong example must be noticed.
#   ruby tests/manual/mistakes_test.rb BUILD_DIR

require_relative "checker"

def fenced(language, text) = "```#{language}\n#{text}\n```\n"

WRONG_PAGES = {
  "nothing checks a block of python" => fenced("python", "print(1)"),
  "this block never ends" => "```sh\ninterlock stats\n",
  "does not compile" => fenced("cpp", "int main() { return resize; }"),
  "concurency" => fenced("yaml", "concurency: 3"),
  "wrong.md:5 failed" => "#{fenced("sh", "interlock stats")}\n#{fenced("sh", "interlock stats --all\ntrue")}",
  "does not print \"vanished\"" => fenced("console", "$ interlock why Export\nExport vanished"),
  "does not print \"3\"" => fenced("console exact", "$ expr 1 + 1\n3"),
  "would touch /etc" => fenced("sh", "interlock stats >/etc/stats"),
  "no_such_table" => fenced("sql", "SELECT * FROM no_such_table;"),
  "NoSuchJob" => fenced("ruby", "NoSuchJob.perform_async"),
  "unknown command" => fenced("", "NOSUCH key"),
  "syntax error" => fenced("sh unrun", "if true"),
  "no program aptt" => fenced("sh", "sudo aptt install interlock"),
  "systemctl does not know --soon" => fenced("sh", "sudo systemctl enable --soon interlock"),
  "scripts/demo does not know fireworks" => fenced("sh", "scripts/demo fireworks"),
  "interlock jobs has no command purge" => "Run `interlock jobs list|purge`.",
  "interlock pause does not know --until" => "Run `interlock pause CLASS --until 5`.",
  "#nowhere leads nowhere" => "See [this](#nowhere)."
}.freeze

build_dir = Pathname(ARGV.first).expand_path
Dir.mktmpdir do |folder|
  path = Pathname(folder).join("wrong.md")
  WRONG_PAGES.each do |complaint, text|
    path.write(text)
    mistakes = Manual::Checker.new(Manual::Page.new(path), build_dir).mistakes.join("\n")
    abort "Expected \"#{complaint}\" for\n#{text}\nbut got: #{mistakes}" unless mistakes.include?(complaint)
  end
end
