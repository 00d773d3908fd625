#!lua flags=allow-oom
-- Moves jobs from queues into an owner's in-flight lists, one list for each queue that it draws
-- from.
-- The caller reads the lists with LRANGE in the same round trip.
-- KEYS: owners, owned, the new lists, the queues, dead.
-- ARGV: owner, first list number, list count, job count, byte budget, the first number of its round
-- trip or 0 for a watcher's fetch, the newest list that the owner has seen; for weighted queues then
-- one weight for each queue, and random fractions, each of which picks a queue for a share.
-- Returns whether jobs were left behind; for each list the key of its queue and the size of a job
-- that went to dead instead; and the number of an unseen list, if that is why it took nothing. Nil
-- if the owner is not registered.
-- include clock
-- include bury
-- include registration
-- include request
-- include take
local owners, owned, dead = KEYS[1], KEYS[2], KEYS[#KEYS]
local first_number, list_count, wanted = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local bytes, trip_start, is_watcher = tonumber(ARGV[5]), tonumber(ARGV[6]), ARGV[6] == '0'
local queue_count = #KEYS - 3 - list_count
local function queue_key(index) return KEYS[2 + list_count + index] end

-- A key that is not a list must not hold up the other queues. Servers report it elsewhere.
local function length_of(index)
  local length = redis.pcall('LLEN', queue_key(index))
  return type(length) == 'number' and length or 0
end

-- Calls `visit` with the index of each queue that may have jobs, until it returns true. Asking
-- about many at once spares a call for each of hundreds.
local function for_each_candidate(visit)
  local group, offset = 24, 2 + list_count
  for first = 1, queue_count, group do
    local last = math.min(first + group - 1, queue_count)
    local any = queue_count == 1 or redis.call('EXISTS', unpack(KEYS, offset + first, offset + last)) > 0
    for index = first, any and last or 0 do
      if visit(index) then return end
    end
  end
end

local function plan_strictly()
  local plan = {}
  for_each_candidate(function(index)
    local count = math.min(wanted, length_of(index))
    if count > 0 then plan[#plan + 1] = {index = index, count = count} end
    wanted = wanted - count
    return wanted == 0 or #plan == list_count
  end)
  return plan
end

-- A queue is measured only once it is drawn. If it is empty, the draw is made again without it.
local function plan_by_weight()
  local waiting, weights, total = {}, {}, 0
  for_each_candidate(function(index)
    waiting[#waiting + 1], weights[index] = index, tonumber(ARGV[7 + index])
    total = total + weights[index]
  end)
  local plan, parts, draw = {}, {}, 8 + queue_count
  local fraction = tonumber(ARGV[draw])
  math.randomseed(math.floor(fraction * 0x7fffffff))
  while fraction and #waiting > 0 and wanted > 0 do
    local point, chosen = fraction * total, 1
    while chosen < #waiting and point >= weights[waiting[chosen]] do
      point, chosen = point - weights[waiting[chosen]], chosen + 1
    end
    local index = waiting[chosen]
    local part = parts[index] or {index = index, count = 0, length = length_of(index)}
    if part.length > 0 then
      if not parts[index] then parts[index], plan[#plan + 1] = part, part end
      local share = math.min(math.ceil(wanted / (#ARGV - draw + 1)), part.length - part.count)
      part.count, wanted, draw = part.count + share, wanted - share, draw + 1
      fraction = tonumber(ARGV[draw])
    else
      fraction = math.random()
    end
    if part.count == part.length then total = total - weights[table.remove(waiting, chosen)] end
  end
  return plan
end

if not is_registered(owners, ARGV[1]) then return nil end

local sources = {}
-- A watcher's fetch runs out of turn, and is never repeated.
if not is_watcher and not is_new_request(owned, first_number + list_count - 1) then
  for list = 1, list_count do
    sources[list] = {redis.call('HGET', owned, first_number + list - 1) or ''}
  end
  return {1, sources}
end

-- Replies on different connections can pass each other, and later jobs would then start first.
local newest = redis.call('HGET', owned, 'newest')
if newest and newest ~= ARGV[7] and (is_watcher or tonumber(newest) < trip_start)
  and redis.call('HEXISTS', owned, newest) == 1 then
  return {1, sources, tonumber(newest)}
end

for list, part in ipairs(#ARGV > 7 and plan_by_weight() or plan_strictly()) do
  local source = {queue_key(part.index)}
  -- A job that is larger than the budget has a fetch to itself. Many watchers can answer at once, so
  -- they leave it for the next fetch.
  local function on_large(job)
    if is_watcher or list > 1 then return nil end
    if not bury_if_oversized(job, dead) then return job end
    source[2] = #job
    return '\0settled'
  end
  local into = {key = KEYS[2 + list], number = first_number + list - 1, queue = source[1]}
  local taken, size = take(source[1], part.count, bytes, owned, into, on_large)
  if taken > 0 then
    sources[list] = source
    redis.call('HSET', owned, 'newest', into.number)
  end
  bytes = bytes - size
  -- In strict order, no job may pass those that were left behind.
  if taken < part.count or bytes <= 0 then return {1, sources} end
end
return {0, sources}
