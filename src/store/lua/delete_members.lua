#!lua flags=allow-oom
-- Deletes those of some jobs that are still in a sorted set.
-- KEYS: the set, then any. ARGV: for each job its payload, its traces, and its score if the payload
-- is a stand-in or else "". Returns how many.
-- include arguments
-- include deduplication
-- include forget
-- include oversized
-- include page
-- include set_page
local deleted = 0
while has_more() do
  local payload = read()
  local traces = read_traces()
  local score = read()
  if score ~= '' then payload = find_oversized(KEYS[1], score, payload) end
  if payload and redis.call('ZREM', KEYS[1], payload) == 1 then
    forget(traces)
    deleted = deleted + 1
  end
end
return deleted
