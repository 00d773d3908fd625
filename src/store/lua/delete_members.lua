#!lua flags=allow-oom
-- Deletes those of some jobs that are still in a sorted set.
-- KEYS: the set, then any. ARGV: for each job its payload, its effects, and its score if the payload
-- is a stand-in or else "". Returns how many.
-- include effects
-- include set_page
local deleted = 0
while has_more() do
  local payload, effects, score = read(), read_effects(), read()
  if score ~= '' then payload = find_oversized(KEYS[1], score, payload) end
  if payload and redis.call('ZREM', KEYS[1], payload) == 1 then
    apply_effects(effects)
    deleted = deleted + 1
  end
end
return deleted
