#!lua flags=allow-oom
-- One step through a list from its left end: finds the page that was read last, deletes some of its
-- jobs in place, and reads the next one. The cost grows with the distance to the nearer end.
-- ARGV: the deletion; the page's index and the list's length at that reading, the page's length and
-- first job; the jobs to delete.
-- Returns nil if another deletion has the lock. Otherwise how many it deleted, whether it found the
-- page, the list's length, and the next page's index and jobs. At the end it gives up the lock.
-- include deletion
local is_held, was_held = hold_lock(read())
if not is_held then return nil end
local old_index, old_length, count, first_job = read_number(), read_number(), read_number(), read()

local first = was_held and count > 0 and find_again(list, first_job, old_index, old_length)
local positions, gone, following = {}, {}, was_held and old_index or 0
if first then
  local mark, _ = '\0deleted', nil
  positions, _, gone = pick_doomed(has_more() and redis.call('LRANGE', list, first, first + count - 1) or {})
  if #positions == count and first == 0 then
    redis.call('LTRIM', list, count, -1)
  elseif #positions > 0 then
    for _, place in ipairs(positions) do redis.call('LSET', list, first + place - 1, mark) end
    redis.call('LREM', list, 2 * first < redis.call('LLEN', list) and #positions or -#positions, mark)
  end
  following = first + count - #positions
end

local jobs = abridge_page(next_page(list, following, count), 1)
spare_copies(gone, jobs)
for _, job in pairs(gone) do apply_effects(job.effects) end
if #jobs == 0 then redis.call('DEL', lock) end
return {#positions, first and 1 or 0, redis.call('LLEN', list), following, jobs}
