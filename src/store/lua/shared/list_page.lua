-- include page
-- How far from an end LREM and LPOS reach in about a millisecond.
local reach = 20000

-- Reads to the right from an index, or to the left from a negative one.
local function list_page(list, start, most, budget, is_strict, first_chunk)
  local function rightwards(offset, count)
    return redis.call('LRANGE', list, start + offset, start + offset + count - 1)
  end
  local function leftwards(offset, count)
    local jobs = redis.call('LRANGE', list, start - offset - count + 1, start - offset)
    local right = #jobs
    for left = 1, right / 2 do
      jobs[left], jobs[right] = jobs[right], jobs[left]
      right = right - 1
    end
    return jobs
  end
  local range = start < 0 and leftwards or rightwards
  return read_page(range, 1, most or page_jobs, budget or page_bytes, is_strict, first_chunk)
end

-- Redis walks to each read from an end of the list. So that this costs the same for each job, reads
-- grow with the distance, but only to as many jobs as the page before had.
local function next_page(list, start, last_count, most)
  local distance = math.min(math.abs(start), redis.call('LLEN', list) - math.abs(start))
  return list_page(list, start, most, nil, false, math.max(1, math.min(last_count, math.floor(distance / 100))))
end

-- The index of a job that was at `old_index` when the list had `old_length` jobs, or nil. Pushes
-- have shifted it by the list's growth, and by as many jobs as servers took.
local function find_again(list, job, old_index, old_length)
  local length = redis.call('LLEN', list)
  local index = old_index + math.max(length - old_length, 0)
  for _, guess in ipairs({index, old_index}) do
    if abridged(redis.call('LINDEX', list, guess) or '') == job and guess < length then return guess end
  end
  for _ = 1, 20 do
    if index >= length then break end
    for _, other in ipairs(abridge_page(list_page(list, index), 1)) do
      if other == job then return index end
      index = index + 1
    end
  end
  -- It has moved back, or far, or is gone. Near the right end, a server has most likely taken it.
  local rank, most = 2 * old_index < length and 1 or -1, 0
  if index >= length then rank, most = -1, reach end
  return redis.call('LPOS', list, job, 'RANK', rank, 'MAXLEN', most) or nil
end
