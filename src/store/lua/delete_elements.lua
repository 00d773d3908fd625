#!lua flags=allow-oom
-- One step through a list from its left end: finds the stretch that was read last, wherever pushes
-- have shifted it, deletes some of its jobs, and reads the next one. A deletion's cost grows with
-- the distance to the nearer end.
-- KEYS: the list, then any. ARGV: the list's length and the stretch's index at that reading, the
-- stretch's length and first job, how many to read, then for each job its payload and its traces.
-- Returns how many it deleted, whether it found the stretch, the list's length, and the next
-- stretch's index and jobs.
-- include arguments
-- include deduplication
-- include forget
local list, old_size, old_first, length = KEYS[1], read_number(), read_number(), read_number()
local leader, to_read = read(), read_number()
local doomed = {}
while has_more() do
  local payload = read()
  doomed[payload] = doomed[payload] or {copies = 0}
  doomed[payload].traces, doomed[payload].copies = read_traces(), doomed[payload].copies + 1
end

local function range(start, count)
  return count > 0 and redis.call('LRANGE', list, start, start + count - 1) or {}
end

local function find_leader(start, stretches)
  for from = start, start + (stretches - 1) * length, length do
    for offset, payload in ipairs(range(from, length)) do
      if payload == leader then return from + offset - 1 end
    end
  end
end

-- Pushes have shifted it by the list's growth, and by as many jobs as servers took. Less often it
-- has moved back, or only the other end grew.
local function find_stretch()
  if length == 0 then return old_first end
  local likely = old_first + math.max(redis.call('LLEN', list) - old_size, 0)
  if redis.call('LINDEX', list, likely) == leader then return likely end
  return find_leader(likely, 20) or find_leader(math.max(old_first - length, 0), 2)
end

local found = find_stretch()
local first, mark, deleted = found or old_first, '\0deleted', 0
local gone, stays = {}, {}
for offset, payload in ipairs(next(doomed) and range(first, length) or {}) do
  local job = doomed[payload]
  if job and job.copies > 0 then
    redis.call('LSET', list, first + offset - 1, mark)
    job.copies, gone[payload], deleted = job.copies - 1, job.traces, deleted + 1
  elseif job then
    stays[payload] = true
  end
end
if deleted > 0 then
  redis.call('LREM', list, 2 * first < redis.call('LLEN', list) and deleted or -deleted, mark)
end

local following = found and first + length - deleted or first
local jobs = range(following, to_read)
-- Equal copies share their traces.
for _, payload in ipairs(deleted > 0 and range(following, math.max(length, to_read)) or {}) do
  stays[payload] = true
end
for payload, traces in pairs(gone) do
  if not stays[payload] then forget(traces) end
end
return {deleted, found and 1 or 0, redis.call('LLEN', list), following, jobs}
