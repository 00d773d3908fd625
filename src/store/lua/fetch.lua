#!lua flags=allow-oom
-- Moves jobs from queues into a holder's batches, one batch for each queue that it draws from.
-- The caller reads the batches with LRANGE in the same round trip.
-- KEYS: holders, held, the new batches, the queues, dead.
-- ARGV: holder, first batch number, batch count, job count, byte budget, whether the call may be
-- repeated; for weighted queues then one weight for each queue, and random fractions, each of which
-- picks a queue for a share.
-- Returns for each batch the key of its queue and the size of each job that went to dead instead,
-- or nil if the holder is not registered.
-- include clock
-- include oversized
-- include request
-- include take
local holders, held, dead = KEYS[1], KEYS[2], KEYS[#KEYS]
local first_number, batch_count, wanted = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local queue_count = #KEYS - 3 - batch_count
local function queue_key(index) return KEYS[2 + batch_count + index] end

-- The indexes of the queues that may have jobs, until `enough` are known to. Asking about many at
-- once spares a call for each of hundreds.
local function candidates(enough)
  local indexes, known, group = {}, 0, 24
  for first = 1, queue_count, group do
    local last, offset = math.min(first + group - 1, queue_count), 2 + batch_count
    local count = queue_count == 1 and 1 or redis.call('EXISTS', unpack(KEYS, offset + first, offset + last))
    for index = first, count > 0 and last or 0 do indexes[#indexes + 1] = index end
    known = known + count
    if known >= enough then break end
  end
  return indexes
end

local function plan_strictly()
  local plan = {}
  for _, index in ipairs(candidates(batch_count)) do
    local count = math.min(wanted, redis.call('LLEN', queue_key(index)))
    if count > 0 then plan[#plan + 1] = {index = index, count = count} end
    wanted = wanted - count
    if wanted == 0 or #plan == batch_count then break end
  end
  return plan
end

-- A queue is measured only once it is drawn. If it is empty, the draw is made again without it.
local function plan_by_weight()
  local waiting, weights, total = candidates(math.huge), {}, 0
  for _, index in ipairs(waiting) do
    weights[index] = tonumber(ARGV[6 + index])
    total = total + weights[index]
  end
  local plan, parts, draw = {}, {}, 7 + queue_count
  local fraction = tonumber(ARGV[draw])
  math.randomseed(math.floor(fraction * 0x7fffffff))
  while fraction and #waiting > 0 and wanted > 0 do
    local point, chosen = fraction * total, 1
    while chosen < #waiting and point >= weights[waiting[chosen]] do
      point, chosen = point - weights[waiting[chosen]], chosen + 1
    end
    local index = waiting[chosen]
    local part = parts[index] or {index = index, count = 0, length = redis.call('LLEN', queue_key(index))}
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

-- Redis can weigh a batch without passing it through Lua, so only a heavy one is looked into. If
-- that command is forbidden, the server reads such a job and sends it to dead itself.
local function bury_oversized(batch, count)
  local bytes, sizes = redis.pcall('MEMORY', 'USAGE', batch, 'SAMPLES', 0), {}
  if type(bytes) ~= 'number' or bytes <= max_payload_bytes then return sizes end
  for index = 0, count - 1 do
    local job = redis.call('LINDEX', batch, index)
    if bury_if_oversized(job, dead) then
      redis.call('LSET', batch, index, '\0settled')
      sizes[#sizes + 1] = #job
    end
  end
  return sizes
end

if not redis.call('ZSCORE', holders, ARGV[1]) then return nil end

local sources = {}
if ARGV[6] == '0' or is_new_request(held, first_number + batch_count - 1) then
  for batch, part in ipairs(#ARGV > 6 and plan_by_weight() or plan_strictly()) do
    local queue = queue_key(part.index)
    local count = fitting(queue, part.count, tonumber(ARGV[5]))
    take(queue, count, held, first_number + batch - 1, KEYS[2 + batch], queue)
    sources[batch] = {queue, unpack(bury_oversized(KEYS[2 + batch], count))}
    -- In strict order, no job may pass those that were left behind.
    if count < part.count then break end
  end
else
  for batch = 1, batch_count do
    sources[batch] = {redis.call('HGET', held, first_number + batch - 1) or ''}
  end
end
return sources
