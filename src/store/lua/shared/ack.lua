-- Takes jobs out of flight. A job that was acknowledged before, by its owner or by a server that
-- took the owner for dead, is left alone, so a call can be repeated. If Redis has lost an in-flight
-- list, its owner's jobs go where they were meant to all the same.
-- KEYS: owners, owned, recovered, then any.
-- ARGV: owner, the number of its request or 0 for a recovery; then for each in-flight list: its
-- key, its number, how many marks it must already have, a count of steps, the steps, and a count of
-- indexes to mark followed by them, or -1 to end the in-flight list.
-- A step is a command, its key, words per job, a count of jobs, their indexes as one word with
-- spaces between them, and their words. One with no indexes belongs to no job, and always runs.
-- Returns nil if the owner is alive after all, else how many jobs it moved, and how many of those
-- Redis had lost.
-- include arguments
-- include clock
-- include count_returned
-- include deduplication
-- include record_recovery
-- include registration
-- include request
local owners, owned, recovered = KEYS[1], KEYS[2], KEYS[3]
local owner, request = read(), read_number()
local is_recovery, is_new = request == 0, false
local acked_mark = '\0settled'

if is_recovery then
  if heartbeat_end(owners, owner) > now_ms() then return nil end
else
  -- Counted apart from fetches, which overtake a call that Redis has asked to have sent again.
  is_new = is_new_request(owned, request, 'settled')
  -- An owner that Redis has forgotten is listed as dead, so that somebody clears up after it.
  redis.call('ZADD', owners, 'NX', 0, owner)
end

-- For an in-flight list that is missing: whether neither an acknowledgement nor a recovery has
-- ended it.
local function was_lost(number)
  return is_new and not redis.call('HGET', owned, number)
    and number > tonumber(redis.call('GET', recovered) or 0)
end

-- Besides Redis's commands, a step can count returned jobs, or free a deduplication key with or
-- without a further run.
local function apply(command, key, ...)
  if command == 'returned' then return count_returned(key, ...) end
  if command ~= 'free' then return redis.call(command, key, ...) end
  local jid, queue, rerun, rerun_jid, ttl = ...
  if free_key(key, jid) and queue then
    redis.call('LPUSH', KEYS[tonumber(queue)], rerun)
    take_key({key = key, jid = rerun_jid, ttl = ttl})
  end
end

-- Returns how many of its jobs were still in flight. `acked` is nil if no job is.
local function run_step(applies, acked)
  local command, key, width, count, indexes = read(), read_key(), read_number(), read_number(), read()
  local first = position + 1
  position = position + count * width
  if not applies then return 0 end
  if not acked or indexes == '' then
    apply(command, key, unpack(ARGV, first, position))
    return indexes == '' and 0 or count
  end
  local words, remaining = {}, 0
  for index in indexes:gmatch('%d+') do
    if not acked[tonumber(index)] then
      for word = first, first + width - 1 do words[#words + 1] = ARGV[word] end
      remaining = remaining + 1
    end
    first = first + width
  end
  if remaining > 0 then apply(command, key, unpack(words)) end
  return remaining
end

-- Fields of `owned` that go last. If the call fails before that, they tell the next what it has
-- done.
local moved, restored, done = 0, 0, {}

local function read_marks()
  local count, marks = read_number(), {}
  for mark = 1, count do marks[mark] = read() end
  return marks, count < 0
end

while has_more() do
  local list, number, least_marks, step_count = read_key(), read_number(), read_number(), read_number()
  local exists, is_intact, acked = redis.call('EXISTS', list) == 1, true, nil
  local is_lost = not exists and step_count > 0 and was_lost(number)
  -- A lost list cannot keep its marks.
  local lost_marks_field = 'restored ' .. number
  local lost_marks = is_lost and redis.call('HGET', owned, lost_marks_field) or ''
  for index in lost_marks:gmatch('%d+') do
    acked = acked or {}
    acked[tonumber(index)] = true
  end
  if is_recovery then record_recovery(owners, owner, owned, recovered, number) end
  if exists and step_count + least_marks > 0 then
    local marks = redis.call('LPOS', list, acked_mark, 'COUNT', 0)
    for _, index in ipairs(marks) do
      acked = acked or {}
      acked[index] = true
    end
    is_intact = #marks >= least_marks
    exists = is_intact
  end
  for _ = 1, step_count do
    local count = run_step(exists or is_lost and not lost_marks:find('all'), acked)
    moved, restored = moved + count, restored + (is_lost and count or 0)
  end

  local marks, ends_list = read_marks()
  if is_lost then
    local news = ends_list and 'all' or table.concat(marks, ' ')
    redis.call('HSET', owned, lost_marks_field, lost_marks .. ' ' .. news)
    done[#done + 1] = lost_marks_field
  elseif ends_list and is_intact then
    redis.call('DEL', list)
    done[#done + 1] = number
  elseif exists then
    for _, index in ipairs(marks) do redis.call('LSET', list, index, acked_mark) end
  end
end
for _, field in ipairs(done) do redis.call('HDEL', owned, field) end
return {moved, restored}
