#include "store/parking.hpp"

#include <algorithm>

#include "store/scripts.hpp"

namespace interlock::store {
namespace {

using redis::Command;

std::vector<Lot> to_lots(const ParkedClass& owner, const redis::Reply& names) {
  std::vector<Lot> lots;
  lots.reserve(names.elements.size());
  for (const redis::Reply& name : names.elements) lots.push_back({owner, name.text});
  return lots;
}

}  // namespace

std::vector<ParkedClass> parked_classes(Store& store) {
  const redis::Reply ids = store.database.call(Command{"SMEMBERS", store.keys.parked_classes()});
  std::vector<ParkedClass> classes;
  for (const redis::Reply& id : ids.elements) {
    if (auto parked = ParkedClass::from_id(id.text)) classes.push_back(std::move(*parked));
  }
  std::ranges::sort(classes);
  return classes;
}

std::vector<Lot> lots_of(Store& store, const ParkedClass& owner) {
  return to_lots(owner, store.database.call(Command{"ZRANGE", store.keys.lots(owner), 0, -1}));
}

std::vector<Lot> lots_to_try(Store& store, const ParkedClass& owner, std::size_t most) {
  return to_lots(
      owner, store.database.call(Command{scripts::overdue}.keys(store.keys.lots(owner)).add(most)));
}

}  // namespace interlock::store
