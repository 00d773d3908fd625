#include "forge.hpp"

#include <random>

namespace forge {
namespace {

using interlock::Error;
using interlock::cells::Transaction;

constexpr std::string_view deletion_mark = "-deletion_scheduled-";

constexpr const char* schema = R"sql(
CREATE SEQUENCE IF NOT EXISTS group_ids;
CREATE TABLE IF NOT EXISTS routes (
  id bigserial PRIMARY KEY,
  namespace_id bigint NOT NULL DEFAULT nextval('group_ids'),
  path text COLLATE "C" NOT NULL CHECK (length(path) <= 255 AND path ~ '^[\w.-]+(/[\w.-]+)*$')
);
CREATE UNIQUE INDEX IF NOT EXISTS routes_path ON routes (lower(path));
CREATE TABLE IF NOT EXISTS redirect_routes (
  id bigserial PRIMARY KEY,
  namespace_id bigint NOT NULL,
  path text COLLATE "C" NOT NULL
);
CREATE UNIQUE INDEX IF NOT EXISTS redirect_routes_path ON redirect_routes (lower(path));
CREATE TABLE IF NOT EXISTS emails (
  id bigserial PRIMARY KEY,
  user_id bigint NOT NULL,
  email text NOT NULL,
  is_primary boolean NOT NULL DEFAULT false,
  confirmed_at timestamptz,
  created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX IF NOT EXISTS emails_email ON emails (lower(email));
)sql";

/// The paths under $1, as a range of the index: '0' is the character after '/'.
constexpr const char* is_below =
    "lower(path) > lower($1::text) || '/' AND lower(path) < lower($1::text) || '0'";

/// A path that is in use again redirects no more.
void delete_conflicting_redirects(Transaction& save, const std::string& path) {
  save.delete_all("RedirectRoute", std::string{"lower(path) = lower($1::text) OR "} + is_below,
                  path);
}

/// Two statements, however many descendants there are.
void rename_descendants(Transaction& save, const std::string& from, const std::string& to) {
  save.insert_all("RedirectRoute",
                  std::string{"INSERT INTO redirect_routes (namespace_id, path) "
                              "SELECT namespace_id, path FROM routes WHERE "} +
                      is_below + " AND lower($1::text) <> lower($2::text) ON CONFLICT DO NOTHING",
                  from, to);
  save.update_all("Route", "path = $2::text || substr(path, length($1::text) + 1)", is_below, from,
                  to);
}

std::string random_suffix() {
  constexpr std::string_view alphabet = "abcdefghijklmnopqrstuvwxyz0123456789";
  std::random_device random;
  std::string suffix = "-";
  while (suffix.size() <= 5) suffix += alphabet[random() % alphabet.size()];
  return suffix;
}

}  // namespace

std::vector<interlock::cells::Claimable> claims() {
  // The numbers are the protocol's. A nested route is as unique as its top-level group is.
  return {{.model = "Route",
           .table = "routes",
           .column = "path",
           .bucket = 1,
           .source = 3,
           .subject_type = 2,
           .subject_id = "namespace_id",
           .condition = "strpos(path, '/') = 0"},
          {.model = "RedirectRoute",
           .table = "redirect_routes",
           .column = "path",
           .bucket = 3,
           .source = 7,
           .subject_type = 2,
           .subject_id = "namespace_id"},
          {.model = "Email",
           .table = "emails",
           .column = "email",
           .bucket = 5,
           .source = 2,
           .subject_type = 4,
           .subject_id = "user_id"}};
}

void Forge::install() {
  cell_.install();
  database_.script(schema);
}

std::optional<Forge::Route> Forge::find(const std::string& path) {
  const auto rows = database_.query(
      "SELECT id, namespace_id, path FROM routes WHERE lower(path) = lower($1::text) FOR UPDATE",
      path);
  if (rows.empty()) return std::nullopt;
  return Route{rows[0].integer(0), rows[0].integer(1), rows[0].text(2)};
}

Forge::Route Forge::get(const std::string& path) {
  if (auto route = find(path)) return *route;
  throw Error{"there is no group " + path};
}

/// Locks every ancestor, so that none of them moves meanwhile.
void Forge::require_parent(const std::string& path) {
  for (auto end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
    get(path.substr(0, end));
  }
}

void Forge::create_group(const std::string& path) {
  Transaction save{cell_, database_};
  require_parent(path);
  if (find(path)) throw interlock::cells::Taken{path + " is taken in this cell"};
  delete_conflicting_redirects(save, path);
  const auto route = database_.query("INSERT INTO routes (path) VALUES ($1) RETURNING id", path);
  save.inserted("Route", route[0].integer(0));
  save.commit();
}

void Forge::move_group(const std::string& from, const std::string& to) {
  Transaction save{cell_, database_};
  require_parent(from);
  const Route route = get(from);
  require_parent(to);
  const std::optional<Route> occupant = find(to);
  if (occupant && occupant->id != route.id) {
    throw interlock::cells::Taken{to + " is taken in this cell"};
  }
  if (database_.query("SELECT starts_with(lower($2), lower($1) || '/')", from, to)[0].boolean(0)) {
    throw Error{"a group cannot move into itself"};
  }

  delete_conflicting_redirects(save, to);
  // A change of letter case alone needs no redirect.
  for (const auto redirect : database_.query(
           "INSERT INTO redirect_routes (namespace_id, path) SELECT $1, $2::text WHERE NOT $3 "
           "ON CONFLICT DO NOTHING RETURNING id",
           route.group, route.path, occupant.has_value())) {
    save.inserted("RedirectRoute", redirect.integer(0));
  }
  rename_descendants(save, route.path, to);
  save.changing("Route", route.id);
  database_.query("UPDATE routes SET path = $2 WHERE id = $1", route.id, to);
  save.commit();
}

std::string Forge::schedule_deletion(const std::string& path) {
  std::string marked = path + std::string{deletion_mark} + std::to_string(get(path).group);
  move_group(path, marked);
  return marked;
}

std::string Forge::restore(const std::string& path) {
  const std::string mark = std::string{deletion_mark} + std::to_string(get(path).group);
  if (!path.ends_with(mark)) throw Error{path + " is not scheduled for deletion"};
  std::string restored = path.substr(0, path.size() - mark.size());
  try {
    move_group(path, restored);
  } catch (const interlock::cells::Taken&) {
    restored += random_suffix();
    move_group(path, restored);
  }
  return restored;
}

void Forge::add_email(std::int64_t user, const std::string& email) {
  Transaction save{cell_, database_};
  const auto row = database_.query(
      "INSERT INTO emails (user_id, email) VALUES ($1, $2) RETURNING id", user, email);
  save.inserted("Email", row[0].integer(0));
  save.commit();
}

std::int64_t Forge::delete_some_unconfirmed_emails() {
  Transaction save{cell_, database_};
  // The lock makes PostgreSQL look again at an email that is being confirmed just now.
  const std::int64_t deleted =
      save.delete_all("Email",
                      "id IN (SELECT id FROM emails WHERE confirmed_at IS NULL AND NOT is_primary "
                      "AND created_at < now() - interval '3 days' LIMIT 1000 FOR UPDATE)");
  save.commit();
  return deleted;
}

void UnconfirmedEmailsWorker::perform(interlock::Context& job) const {
  const auto database = pool.take();
  Forge forge{cell, *database};
  while (forge.delete_some_unconfirmed_emails() > 0) job.throw_if_stopped();
}

}  // namespace forge
