-- Takes jobs out of flight. A job that was acknowledged before, by its owner or by a server that
-- took the owner for dead, is left alone, so a call can be repeated. If Redis has lost an in-flight
-- list, its owner's jobs go where they were meant to all the same.
-- KEYS: owners, owned, recovered, schedule, then any.
-- ARGV: owner, the number of its request or 0 for a recovery; then for each in-flight list: its
-- key, its number, how many marks it must already have, a count of moves and one of jobs with
-- effects; the moves; the index and the effects of each such job; the indexes to mark, or "all" to
-- end the list. Several indexes are one word, with spaces between them.
-- Returns nil if the owner is alive after all, else how many jobs it moved, how many of those Redis
-- had lost, and keys of the wrong type.
-- include clock
-- include count_returned
-- include effects
-- include record_recovery
-- include registration
-- include request
local owners, owned, recovered, schedule = unpack(KEYS, 1, 4)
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

-- Redis's own error would not name the key.
local function write(command, key, kind, ...)
  if has_type(key, kind) then return redis.call(command, key, ...) end
  error({err = string.format('WRONGTYPE "%s" holds a %s, not a %s', unpack(wrong_types[#wrong_types]))})
end

-- Reads a count of jobs, their indexes and their words. Gives the words of those still in flight.
local function read_jobs(width, acked)
  local count, indexes, first = read_number(), read(), position + 1
  position = position + count * width
  if not next(acked) then return {unpack(ARGV, first, position)} end
  local words = {}
  for index in indexes:gmatch('%d+') do
    for word = first, acked[tonumber(index)] and 0 or first + width - 1 do words[#words + 1] = ARGV[word] end
    first = first + width
  end
  return words
end

-- A move is a command, its key and its jobs. One to a list goes on with the list's count of returned
-- jobs, the set that lists it and its name there, and for a parked queue its index and its name.
-- Returns how many jobs it moved.
local function move(applies, acked)
  local command, key = read(), read_key()
  local words = read_jobs(command == 'ZADD' and 2 or 1, acked)
  applies = applies and #words > 0
  if command == 'ZADD' then
    if applies then write(command, key, 'zset', unpack(words)) end
    return applies and #words / 2 or 0
  end
  local returned, set, member, index = read_key(), read_key(), read(), read_key()
  local name = index and read()
  if not applies then return 0 end
  if index and not (has_type(key, 'list') and has_type(index, 'zset') and has_type(set, 'set')) then
    -- They try again in a few seconds, and meanwhile hold up no other class.
    local due = now_ms() / 1000 + 5
    for order, job in ipairs(words) do write('ZADD', schedule, 'zset', due + order / 1e6, job) end
    return #words
  end
  write('SADD', set, 'set', member)
  if index then redis.call('ZADD', index, 0, name) end
  if returned then count_returned(returned, #words) end
  write(command, key, 'list', unpack(words))
  return #words
end

-- Fields of `owned` that go last. If the call fails before that, they tell the next what it has
-- done.
local moved, restored, done = 0, 0, {}

while has_more() do
  local list, number, least_marks = read_key(), read_number(), read_number()
  local moves, jobs_with_effects = read_number(), read_number()
  local exists, is_intact, acked = redis.call('EXISTS', list) == 1, true, {}
  local is_lost = not exists and moves + jobs_with_effects > 0 and was_lost(number)
  -- A lost list cannot keep its marks.
  local lost_marks_field = 'restored ' .. number
  local lost_marks = is_lost and redis.call('HGET', owned, lost_marks_field) or ''
  for index in lost_marks:gmatch('%d+') do acked[tonumber(index)] = true end
  if is_recovery then record_recovery(owners, owner, owned, recovered, number) end
  if exists and moves + jobs_with_effects + least_marks > 0 then
    local marks = redis.call('LPOS', list, acked_mark, 'COUNT', 0)
    for _, index in ipairs(marks) do acked[index] = true end
    is_intact = #marks >= least_marks
    exists = is_intact
  end

  local applies = exists or is_lost and not lost_marks:find('all')
  for _ = 1, moves do
    local count = move(applies, acked)
    moved, restored = moved + count, restored + (is_lost and count or 0)
  end
  for _ = 1, jobs_with_effects do
    local index, effects = read_number(), read_effects()
    if applies and not acked[index] then apply_effects(effects) end
  end

  local marks = read()
  if is_lost then
    redis.call('HSET', owned, lost_marks_field, lost_marks .. ' ' .. marks)
    done[#done + 1] = lost_marks_field
  elseif marks == 'all' and is_intact then
    redis.call('DEL', list)
    done[#done + 1] = number
  elseif exists then
    for index in marks:gmatch('%d+') do redis.call('LSET', list, index, acked_mark) end
  end
end
for _, field in ipairs(done) do redis.call('HDEL', owned, field) end
return {moved, restored, wrong_types}
