#!lua flags=allow-oom
-- Deletes those of some jobs that are still in a stretch of a list. Its cost grows with the
-- distance to the nearer end.
-- KEYS: the list, then any. ARGV: first index, last index, then for each job its payload and its
-- traces. Returns how many.
-- include arguments
-- include deduplication
-- include forget
local list, first, last = KEYS[1], read_number(), read_number()
local doomed = {}
while has_more() do
  local payload = read()
  doomed[payload] = read_traces()
end

local mark, deleted = '\0deleted', 0
for offset, payload in ipairs(redis.call('LRANGE', list, first, last)) do
  if doomed[payload] then
    redis.call('LSET', list, first + offset - 1, mark)
    forget(doomed[payload])
    deleted = deleted + 1
  end
end
if deleted > 0 then
  redis.call('LREM', list, 2 * first < redis.call('LLEN', list) and deleted or -deleted, mark)
end
return deleted
