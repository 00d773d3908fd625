// Enqueues in the transaction that saves an image: the job exists exactly if the row does.
// Needs DATABASE_URL and `interlock outbox install`.

#include <cstdlib>
#include <iostream>

#include <interlock/outbox.hpp>

#include "resize.hpp"

int main() {
  namespace postgres = interlock::postgres;
  const char* url = std::getenv("DATABASE_URL");
  postgres::Connection database{url != nullptr ? url : ""};
  database.script("CREATE TABLE IF NOT EXISTS images (id bigserial PRIMARY KEY)");

  postgres::Transaction transaction{database};
  const auto id = database.query("INSERT INTO images DEFAULT VALUES RETURNING id")[0].integer(0);
  const auto receipt = postgres::outbox(database).enqueue<Resize>(id, "small");
  transaction.commit();
  std::cout << "enqueued " << receipt.jid << '\n';
}
