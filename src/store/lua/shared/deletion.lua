-- What the steps of a deletion from a list share.
-- KEYS: the list, its lock, its copy, its count of returned jobs, then any.
-- The first of ARGV names the deletion.
-- include effects
-- include list_page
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

-- Reads the rest of ARGV: for each job to delete, its payload and its effects. Returns the positions
-- of those jobs in `page`, the page's other jobs, and by payload the number and the effects of each
-- job that has no copy left.
local function pick_doomed(page)
  local doomed, positions, kept, gone, number = {}, {}, {}, {}, 0
  while has_more() do
    local payload = read()
    local copies = doomed[payload] and doomed[payload].copies or 0
    doomed[payload], number = {effects = read_effects(), number = number, copies = copies + 1}, number + 1
  end
  for place, whole in ipairs(page) do
    local payload = abridged(whole)
    local job = doomed[payload]
    if job and job.copies > 0 then
      job.copies, gone[payload], positions[#positions + 1] = job.copies - 1, job, place
    else
      gone[payload], kept[#kept + 1] = nil, whole
    end
  end
  return positions, kept, gone
end

-- Equal copies share their effects, so those of a job that is in the next page too must wait.
local function spare_copies(gone, later_jobs)
  for _, payload in ipairs(next(gone) and later_jobs or {}) do gone[payload] = nil end
end
