#include "cli/completion.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

// In each script, @ and a word in capitals stands for the program's name or `completion_word`.

// Bash splits words at `:` and `=`, and replaces only the last piece, which is $2.
constexpr std::string_view bash_script = R"sh(_@PROGRAM_complete() {
  local line=${COMP_LINE:0:COMP_POINT} words kind word description before
  read -a words <<<"$line"
  [[ $line == *[^\\]' ' ]] && words+=('')
  before=${words[-1]%"$2"}
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\t' read -r word description; do
      printf -v word %q "${word#"$before"}"
      COMPREPLY+=("$word")
    done
  } < <("${words[0]/#\~/$HOME}" @COMPLETE "${words[@]:1}" 2>/dev/null)
  case $kind in
    paths) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}
complete -F _@PROGRAM_complete @PROGRAM)sh";

// It works both as a file in $fpath and when it is sourced.
constexpr std::string_view zsh_script = R"sh(#compdef @PROGRAM
_@PROGRAM() {
  local -a lines candidates
  local line word description
  lines=("${(@f)$(${${(Q)words[1]}/#\~/$HOME} @COMPLETE "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  case $lines[1] in
    paths) compset -P '--*='; _files ;;
    folders) compset -P '--*='; _files -/ ;;
    *)
      for line in "${(@)lines[2,-1]}"; do
        word=${${line%%$'\t'*}//\\/\\\\}
        description=${line#*$'\t'}
        candidates+=("${word//:/\\:}${description:+:$description}")
      done
      _describe @PROGRAM candidates ;;
  esac
}
if [[ $funcstack[1] == _@PROGRAM ]]; then
  _@PROGRAM "$@"
else
  compdef _@PROGRAM @PROGRAM
fi)sh";

constexpr std::string_view fish_script = R"sh(function __@PROGRAM_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct | string unescape)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -l lines ($program @COMPLETE $words[2..] "$current" 2>/dev/null)
    switch "$lines[1]"
        case paths
            __fish_complete_path "$current"
        case folders
            __fish_complete_directories "$current"
        case '*'
            string join \n -- $lines[2..]
    end
end
complete -c @PROGRAM -f -a '(__@PROGRAM_complete)')sh";

std::string replaced(std::string text, std::string_view mark, std::string_view word) {
  for (std::size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at)) {
    text.replace(at, mark.size(), word);
  }
  return text;
}

void print_script(Session& session) {
  constexpr std::array scripts{bash_script, zsh_script, fish_script};
  const std::size_t shell = *session.parsed(
      "SHELL", [](std::string_view word) { return choose(word, {"bash", "zsh", "fish"}); });
  const std::string& program = session.program();
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
  };
  if (!std::ranges::all_of(program, is_plain)) {
    throw Error{
        fmt::format("completion needs a program whose name has only letters, digits, "
                    "'_', '-' and '.', not {}",
                    in_quotes(program))};
  }
  const std::string script = replaced(replaced(std::string{scripts.at(shell)}, "@PROGRAM", program),
                                      "@COMPLETE", completion_word);
  session.answer(script, script);
}

}  // namespace

std::vector<Command> completion_commands() {
  return {
      {"completion",
       "Print a script that makes Tab complete this program's commands",
       {{"SHELL", "bash, zsh or fish", Parameter::Kind::required, one_of({"bash", "zsh", "fish"})}},
       {"completion bash > completion.bash   # source it in ~/.bashrc",
        "completion zsh > completion.zsh     # source it in ~/.zshrc, after compinit",
        "completion fish > completion.fish   # move it to ~/.config/fish/conf.d"},
       with_session(print_script)}};
}

}  // namespace interlock::cli
