#!lua flags=allow-oom
-- Gives an owner the slots and starts that it may have for some parked queues, and with them parked
-- jobs.
-- KEYS: owners, owned, parked classes, then any.
-- ARGV: owner, the request's last in-flight list number, byte budget; then for each parked queue
-- the values read below, and either 1 and the grant that grant.lua gave, or 0 and a demand.
-- Returns for each parked queue: slots held, starts granted to jobs that were not parked, jobs
-- taken, jobs still parked, milliseconds until a start is free. Then keys of the wrong type. Nil if
-- the owner is unregistered.
-- include clock
-- include grant
-- include recheck
-- include registration
-- include request
-- include take
-- include unlist
local owners, owned, parked_classes = KEYS[1], KEYS[2], KEYS[3]
local owner, last_number, bytes = read(), read(), read_number()
if not is_registered(owners, owner) then return nil end
local is_new = is_new_request(owned, last_number)
local now = now_ms()

local function as_it_is(job) return job end

local function admit(parked, length)
  local most = math.min(length, parked.granted and parked.granted[2] or parked.demand.to_take)
  local is_out_of_bytes = most > 0 and bytes <= 0
  if is_out_of_bytes then most = 0 end
  if parked.demand then parked.demand.to_take = most end
  local slots, starts, wait, is_full = unpack(parked.granted or grant(owned, parked.demand, length > 0, now))
  -- With a wait, the owner asks again by itself.
  if is_out_of_bytes then wait = math.max(wait, 1) end

  local taken, size = take(parked.jobs, math.min(most, starts), bytes, owned, parked.list, as_it_is)
  bytes = bytes - size
  if not has_type(parked.index, 'zset') then
    wait = math.max(wait, wait_for_repair_ms)
  elseif length > taken then
    local delay = math.min(is_full == 1 and math.huge or wait, recheck_ms(parked.index))
    redis.call('ZADD', parked.index, now + delay, parked.name)
  else
    unlist(parked.index, parked.name, parked_classes, parked.class_id)
  end
  return {slots, length > 0 and 0 or starts, taken, length - taken, wait}
end

local function recall(parked, length)
  local slots = (parked.granted or recall_grant(parked.demand))[1]
  return {slots, 0, redis.call('LLEN', parked.list.key), length, 0}
end

local answers = {}
while has_more() do
  local parked = {
    jobs = read_key(), index = read_key(), name = read(), class_id = read(),
    list = {queue = read(), key = read_key(), number = read()},
  }
  if read() == '1' then
    parked.granted = {read_number(), read_number(), read_number(), read_number()}
  else
    parked.demand = read_demand()
  end
  local length = has_type(parked.jobs, 'list') and redis.call('LLEN', parked.jobs) or 0
  answers[#answers + 1] = (is_new and admit or recall)(parked, length)
end
return {answers, wrong_types}
