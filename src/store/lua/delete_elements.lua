#!lua flags=allow-oom
-- Deletes those of some jobs that are still in a stretch of a list, or that pushes have shifted into
-- the next such stretch. Its cost grows with the distance to the nearer end.
-- KEYS: the list, then any. ARGV: the stretch's first index and length, then for each job its
-- payload and its traces. Returns how many.
-- include arguments
-- include deduplication
-- include forget
local list, first, length = KEYS[1], read_number(), read_number()
local doomed, wanted = {}, 0
while has_more() do
  local payload = read()
  doomed[payload], wanted = read_traces(), wanted + 1
end

local mark, deleted = '\0deleted', 0
for start = first, first + length, length do
  if deleted >= wanted then break end
  for offset, payload in ipairs(redis.call('LRANGE', list, start, start + length - 1)) do
    if doomed[payload] then
      redis.call('LSET', list, start + offset - 1, mark)
      forget(doomed[payload])
      deleted = deleted + 1
    end
  end
end
if deleted > 0 then
  redis.call('LREM', list, 2 * first < redis.call('LLEN', list) and deleted or -deleted, mark)
end
return deleted
