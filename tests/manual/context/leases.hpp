#pragma once

bool index_next_batch(std::int64_t fencing_token);
