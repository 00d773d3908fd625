// Builds a Setting from yaml-cpp's events. Its own tree would hide duplicate keys, and would let a
// few aliases stand for billions of values.

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <interlock/errors.hpp>

#include "config/setting_node.hpp"
#include "support/text.hpp"

namespace interlock {
namespace {

using config::Node;
using NodePointer = std::shared_ptr<Node>;
using Type = Node::Type;
using YAML::anchor_t;
using YAML::Mark;

constexpr std::size_t most_file_bytes = std::size_t{1} << 20;
constexpr std::size_t most_expanded_bytes = 8 * most_file_bytes;
constexpr std::size_t most_values = 100'000;
constexpr std::size_t most_depth = 32;

constexpr std::string_view why_no_erb =
    "ERB (<% %>) needs Ruby and is not supported; write the value itself, or render the file first "
    "with `erb`";

class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string file)
      : file_{std::make_shared<const std::string>(std::move(file))} {}

  NodePointer root() { return root_ ? root_ : make(Type::null, 1, 0); }

  [[noreturn]] void refuse(int line, std::string_view why) const {
    throw ConfigError{fmt::format("{}:{}: {}", *file_, line, why)};
  }

  void OnDocumentStart(const Mark& mark) override {
    // The parser also starts one document after another at a token that it cannot consume.
    if (++documents_ > 100) refuse(mark.line + 1, "not valid YAML");
  }
  void OnDocumentEnd() override {}

  void OnNull(const Mark& mark, anchor_t anchor) override {
    finish(start(Type::null, mark, "?"), anchor);
  }
  void OnScalar(const Mark& mark, const std::string& tag, anchor_t anchor,
                const std::string& text) override {
    if (text.find("<%") != std::string::npos) refuse(mark.line + 1, why_no_erb);
    const NodePointer node = start(tag == "?" ? Type::plain : Type::quoted, mark, tag);
    if (node->type == Type::plain && lowercase(text) == "null") {
      node->type = Type::null;
    } else {
      node->text = text;
    }
    finish(node, anchor);
  }
  void OnAlias(const Mark& mark, anchor_t anchor) override {
    if (!anchors_.contains(anchor)) refuse(mark.line + 1, "an alias must not contain itself");
    finish(copy(*anchors_[anchor], mark.line + 1, open_.size()), YAML::NullAnchor);
  }
  void OnSequenceStart(const Mark& mark, const std::string& tag, anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({start(Type::list, mark, tag), anchor});
  }
  void OnMapStart(const Mark& mark, const std::string& tag, anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({start(Type::map, mark, tag), anchor});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    NodePointer node;
    anchor_t anchor;
    /// The key whose value comes next.
    NodePointer key{};
    /// Of the keys that are written in it, not merged into it.
    std::map<std::string, int, std::less<>> key_lines{};
    std::map<std::string, std::size_t, std::less<>> positions{};
  };

  NodePointer make(Type type, int line, std::size_t depth) {
    if (depth > most_depth) refuse(line, fmt::format("nested more than {} deep", most_depth));
    if (++values_ > most_values) {
      refuse(line, fmt::format("more than {} values, counting what aliases repeat", most_values));
    }
    return std::make_shared<Node>(Node{.type = type, .file = file_, .line = line});
  }

  NodePointer start(Type type, const Mark& mark, const std::string& tag) {
    if (tag != "?" && tag != "!" && tag != "tag:yaml.org,2002:str") {
      refuse(mark.line + 1, fmt::format("the YAML tag {} is not supported", in_quotes(tag)));
    }
    return make(type, mark.line + 1, open_.size());
  }

  NodePointer copy(const Node& original, int line, std::size_t depth) {
    expanded_bytes_ += original.key.size() + original.text.size();
    if (expanded_bytes_ > most_expanded_bytes) refuse(line, "aliases repeat more than 8 MiB");
    NodePointer node = make(original.type, line, depth);
    *node = original;
    for (NodePointer& child : node->children) child = copy(*child, line, depth + 1);
    return node;
  }

  void close() {
    const Collection closed = std::move(open_.back());
    open_.pop_back();
    finish(closed.node, closed.anchor);
  }

  void finish(const NodePointer& node, anchor_t anchor) {
    node->is_anchored = anchor != YAML::NullAnchor;
    if (node->is_anchored) anchors_[anchor] = node;
    if (open_.empty()) {
      if (node->type == Type::null) return;
      if (root_) refuse(node->line, "a second YAML document begins here; only one is read");
      root_ = node;
    } else if (Collection& parent = open_.back(); parent.node->type == Type::list) {
      node->key.clear();
      parent.node->children.push_back(node);
    } else if (!parent.key) {
      if (node->text.empty()) refuse(node->line, "a key must be a name");
      parent.key = node;
    } else {
      add_member(parent, *std::exchange(parent.key, nullptr), node);
    }
  }

  void add_member(Collection& map, const Node& key, const NodePointer& value) const {
    if (key.text == "<<") return merge(map, value);
    value->key = key.text;
    value->has_plain_key = key.type == Type::plain;
    value->line = key.line;
    if (const auto [first, is_new] = map.key_lines.emplace(value->name(), key.line); !is_new) {
      refuse(key.line,
             fmt::format("{} is already set on line {}", in_quotes(first->first), first->second));
    }
    set_member(map, value);
  }

  /// As in Ruby, merged keys replace those above them, and the first map of a list wins.
  void merge(Collection& map, const NodePointer& value) const {
    auto sources = value->type == Type::list ? value->children : std::vector{value};
    std::ranges::reverse(sources);
    for (const NodePointer& source : sources) {
      if (source->type != Type::map) refuse(source->line, "<< needs a map or a list of maps");
      for (const NodePointer& member : source->children) set_member(map, member);
    }
  }

  static void set_member(Collection& map, const NodePointer& member) {
    std::vector<NodePointer>& members = map.node->children;
    const auto [position, is_new] = map.positions.emplace(member->name(), members.size());
    (is_new ? members.emplace_back() : members[position->second]) = member;
  }

  std::shared_ptr<const std::string> file_;
  NodePointer root_;
  std::vector<Collection> open_;
  std::map<anchor_t, NodePointer> anchors_;
  std::size_t values_ = 0;
  std::size_t expanded_bytes_ = 0;
  int documents_ = 0;
};

std::string read_file(const std::filesystem::path& file) {
  std::ifstream input{file, std::ios::binary};
  std::string text;
  for (std::array<char, 4096> chunk{}; input && text.size() <= most_file_bytes;) {
    text.append(chunk.data(), input.read(chunk.data(), chunk.size()).gcount());
  }
  const bool is_too_large = text.size() > most_file_bytes;
  if (input.eof() && !is_too_large) return text;
  throw ConfigError{fmt::format("cannot read {}: {}", in_quotes(file.string()),
                                is_too_large ? "it is larger than 1 MiB" : error_text(errno))};
}

/// Refuses the first line of which `fault` has something to say.
void check_lines(const std::string& text, const TreeBuilder& builder,
                 std::string_view (*fault)(std::string_view line)) {
  std::istringstream lines{text};
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (const std::string_view why = fault(line); !why.empty()) builder.refuse(number, why);
  }
}

/// What the parser would take, and misread.
std::string_view trap_in(std::string_view line) {
  if (line.find('\r') < line.size() - 1) return "lines must end with LF or CRLF, not CR alone";
  const std::size_t erb = line.find("<%");
  if (erb == std::string_view::npos) return "";
  // ERB runs in a comment too, where only a tag that prints something is harmless.
  const bool is_in_comment = line.starts_with('#') || line.find(" #") < erb;
  return is_in_comment && line.find_first_of("=#%", erb + 2) == erb + 2 ? "" : why_no_erb;
}

/// What editors and pasting do to YAML, which the parser's own messages do not name.
std::string_view damage_in(std::string_view line) {
  if (line.find('\t') < line.find_first_not_of(" \t")) return "indent with spaces, not tabs";
  if (line.starts_with("```")) return "remove the Markdown code fence";
  if (line.find(":\u00A0") != std::string_view::npos || line.starts_with("\u00A0")) {
    return "replace the no-break space with an ordinary one";
  }
  if (const std::size_t key = line.find("cron: "); key < line.find('#')) {
    const std::size_t value = line.find_first_not_of(' ', key + 5);
    if (value < line.size() && line[value] == '*' && line.find_first_of("/ ", value) == value + 1) {
      return "put the cron expression in quotes, because YAML takes a leading * for an alias";
    }
  }
  return "";
}

}  // namespace

Setting Setting::load(const std::filesystem::path& file) {
  const std::string text = read_file(file);
  TreeBuilder builder{printable(file.string())};
  check_lines(text, builder, trap_in);
  std::istringstream input{text};
  try {
    YAML::Parser parser{input};
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& cause) {
    check_lines(text, builder, damage_in);
    builder.refuse(cause.mark.line + 1, "not valid YAML: " + printable(cause.msg));
  }
  return Setting{builder.root()};
}

}  // namespace interlock
