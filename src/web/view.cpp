#include "web/view.hpp"

#include <kainjow/mustache.hpp>

#include <interlock/errors.hpp>

#include "web/files.hpp"

namespace interlock::web {

namespace mustache = kainjow::mustache;

struct Data::Node {
  mustache::data value;
};

namespace {

std::shared_ptr<const Data::Node> node_of(mustache::data value) {
  return std::make_shared<Data::Node>(Data::Node{std::move(value)});
}

std::string template_named(std::string_view name) {
  const std::string_view text = embedded_files().at(std::string{name} + ".html");
  if (text.find("{{{") != std::string::npos || text.find("{{&") != std::string::npos) {
    throw Error{"the view " + std::string{name} + " would leave text unescaped"};
  }
  return std::string{text.substr(0, text.find_last_not_of('\n') + 1)};
}

/// The library's own looks for partials among the data, where somebody's text could pass for one.
class Context : public mustache::context<std::string> {
 public:
  Context(const mustache::data& data, std::string_view view) : context{&data}, view_{view} {}

  const mustache::data* get_partial(const std::string& name) const override {
    return &partials_.try_emplace(name, template_named(name == "content" ? view_ : name))
                .first->second;
  }

 private:
  std::string_view view_;
  mutable std::map<std::string, mustache::data> partials_;
};

}  // namespace

Data::Data(std::string_view text)
    : node_{text.empty() ? boolean(false) : node_of(std::string{text})} {}

Data::Data(const Fields& fields) {
  mustache::data object;
  for (const auto& [name, field] : fields) object.set(name, field.node().value);
  node_ = node_of(std::move(object));
}

Data::Data(const List& list) {
  mustache::data elements{mustache::data::type::list};
  for (const Data& element : list) elements.push_back(element.node().value);
  node_ = node_of(std::move(elements));
}

std::shared_ptr<const Data::Node> Data::boolean(bool value) {
  return node_of(value);
}

Data rows_of(const List& rows) {
  return rows.empty() ? Data{} : Data{Fields{{"rows", rows}}};
}

std::string render(std::string_view view, const Fields& fields) {
  const Data data{fields};
  Context context{data.node().value, view};
  mustache::mustache layout{template_named("layout")};
  std::string html = layout.render(context);
  if (!layout.is_valid()) {
    throw Error{"the view " + std::string{view} + " is broken: " + layout.error_message()};
  }
  return html;
}

}  // namespace interlock::web
