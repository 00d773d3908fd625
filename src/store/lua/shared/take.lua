-- include list_page
local least_for_sort, least_bytes_for_large = 16, 512 * 1024

-- How many of the next `count` jobs should fit in `bytes`, judging by the largest of a sample.
local function likely_to_fit(source, count, bytes)
  local fit = count
  for sample = 1, 10 do
    if fit < least_for_sort or sample * 4 > fit then break end
    -- Multiples of the golden ratio spread evenly, however few of them are used.
    local size = #redis.call('LINDEX', source, -math.ceil(count * (sample * 0.618034 % 1)))
    fit = math.min(fit, math.floor(bytes / (size + 1)))
  end
  return fit
end

-- The same for a list of jobs so large that even sampling them would be slow, judging by Redis's
-- estimate of its size. Nil for any other list.
local function large_ones_to_fit(source, count, bytes)
  local weight = redis.pcall('MEMORY', 'USAGE', source, 'SAMPLES', 1)
  if type(weight) ~= 'number' or weight < bytes / least_for_sort then return nil end
  local size = weight / redis.call('LLEN', source)
  if size < bytes / least_for_sort then return nil end
  return math.min(count, math.floor(1.25 * bytes / size))
end

-- With list-compress-depth, MEMORY USAGE tells nothing of the jobs' size. A script cannot read that
-- setting, so every ten seconds it weighs a list that would compress well, under a key that is free.
local function are_lists_compressed(owned, key)
  local period = math.floor(redis.call('TIME')[1] / 10)
  local known = redis.call('HGET', owned, 'lists')
  if known == 'plain ' .. period or known == 'compressed ' .. period then return known:sub(1, 1) == 'c' end
  local filler, fillers = string.rep('x', 4100), {}
  for index = 1, 256 do fillers[index] = filler end
  redis.set_repl(redis.REPL_NONE)
  redis.call('RPUSH', key, unpack(fillers))
  local weight = redis.pcall('MEMORY', 'USAGE', key, 'SAMPLES', 0)
  redis.call('DEL', key)
  redis.set_repl(redis.REPL_ALL)
  local is_compressed = type(weight) == 'number' and weight < #fillers * #filler
  redis.call('HSET', owned, 'lists', (is_compressed and 'compressed ' or 'plain ') .. period)
  return is_compressed
end

-- SORT copies jobs, and MEMORY USAGE weighs the copy, without passing them through Lua, which is
-- three times as fast. Returns their count and weight, or nothing if either command is forbidden,
-- lists are compressed, or the sample has missed large jobs.
local function copy_unread(source, count, bytes, owned, list)
  local large_ones = bytes >= least_bytes_for_large and large_ones_to_fit(source, count, bytes)
  local least = large_ones and 1 or least_for_sort
  if count < least or not redis.acl_check_cmd('SORT', source, 'STORE', list) then return end
  count = large_ones or likely_to_fit(source, count, bytes)
  if count < least or are_lists_compressed(owned, list) then return end
  redis.call('SORT', source, 'BY', 'nosort', 'DESC', 'LIMIT', 0, count, 'STORE', list)
  local weight = redis.pcall('MEMORY', 'USAGE', list, 'SAMPLES', 0)
  -- The weight includes what the allocator wastes.
  if type(weight) == 'number' and weight <= 1.5 * bytes then return count, weight end
  redis.call('DEL', list)
end

local function copy_through_lua(source, count, bytes, list, on_large)
  local jobs, too_large = list_page(source, -1, count, bytes, true)
  if #jobs == 0 and too_large then jobs[1] = on_large(too_large) end
  local size = 0
  for _, job in ipairs(jobs) do size = size + #job end
  if #jobs > 0 then redis.call('RPUSH', list, unpack(jobs)) end
  return #jobs, size
end

-- Moves up to `count` jobs of a list, and about `bytes` at most, into a new in-flight list, the
-- next one first. `list` has its key, number and queue. If the next job alone is larger,
-- `on_large(job)` returns what to put into the in-flight list, or nil to take nothing. Returns how
-- many it took, and their size.
local function take(source, count, bytes, owned, list, on_large)
  if count == 0 then return 0, 0 end
  -- First, so that a script that fails leaves no job in an in-flight list that nobody knows of.
  redis.call('HSET', owned, list.number, list.queue)
  local taken, size = copy_unread(source, count, bytes, owned, list.key)
  if not taken then taken, size = copy_through_lua(source, count, bytes, list.key, on_large) end
  if taken > 0 then
    redis.call('LTRIM', source, 0, -taken - 1)
  else
    redis.call('HDEL', owned, list.number)
  end
  return taken, size
end
