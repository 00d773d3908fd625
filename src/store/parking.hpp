#pragma once

#include <cstdint>
#include <vector>

#include "store/store.hpp"

namespace interlock::store {

/// The classes that have parked jobs. A server unlists a lot when it finds it empty.
std::vector<ParkedClass> parked_classes(Store& store);

/// Every lot of one class. A lot is a list with its oldest job on the right, like a queue.
std::vector<Lot> lots_of(Store& store, const ParkedClass& owner);

/// Those that may have a job to start by now, longest waiting first.
std::vector<Lot> lots_to_try(Store& store, const ParkedClass& owner, std::size_t most);

}  // namespace interlock::store
