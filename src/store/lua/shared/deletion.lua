-- What the steps of a deletion from a list share.
-- KEYS: the list, its lock, its copy, its count of returned jobs, then any.
-- The first of ARGV names the deletion.
local list, lock, copy, returned = unpack(KEYS, 1, 4)
local lock_ms = 5000

-- Takes or renews the lock. Returns whether it did, and whether it had it already.
local function hold_lock(name)
  local holder = redis.call('GET', lock)
  if holder and holder ~= name then return false end
  redis.call('SET', lock, name, 'PX', lock_ms)
  if not holder then redis.pcall('UNLINK', copy) end
  return true, holder == name
end

-- Reads the rest of ARGV: for each job to delete, its payload and its traces. Returns the positions
-- of those jobs in `page`, the page's other jobs, and the traces of each job that has no copy left.
local function pick_doomed(page)
  local doomed, positions, kept, gone = {}, {}, {}, {}
  while has_more() do
    local payload = read()
    doomed[payload] = {traces = read_traces(), copies = (doomed[payload] and doomed[payload].copies or 0) + 1}
  end
  for place, whole in ipairs(page) do
    local payload = abridged(whole)
    local job = doomed[payload]
    if job and job.copies > 0 then
      job.copies, gone[payload], positions[#positions + 1] = job.copies - 1, job.traces, place
    else
      gone[payload], kept[#kept + 1] = nil, whole
    end
  end
  return positions, kept, gone
end

-- Equal copies share their traces, so those of a job that is in the next page too must stay.
local function spare_traces(gone, next_page)
  for _, payload in ipairs(next(gone) and next_page or {}) do gone[payload] = nil end
end
