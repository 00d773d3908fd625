#!lua flags=allow-oom
-- Deletes those of some jobs that are still in a sorted set.
-- KEYS: the set, then any. ARGV: for each job its payload and its traces. Returns how many.
-- include arguments
-- include deduplication
-- include forget
local deleted = 0
while has_more() do
  local payload = read()
  local traces = read_traces()
  if redis.call('ZREM', KEYS[1], payload) == 1 then
    forget(traces)
    deleted = deleted + 1
  end
end
return deleted
