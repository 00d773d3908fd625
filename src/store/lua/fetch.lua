#!lua flags=allow-oom
-- Moves jobs from queues into a holder's batches, one batch for each queue that it draws from.
-- The caller reads the batches with LRANGE in the same round trip.
-- KEYS: holders, held, the new batches, the queues.
-- ARGV: holder, first batch number, batch count, job count, byte budget, whether the call may be
-- repeated; for weighted queues then one weight for each queue, and random fractions, each of which
-- picks a queue for a share.
-- Returns the key of each batch's queue, or nil if the holder is not registered.
-- include take
local holders, held = KEYS[1], KEYS[2]
local first_number, batch_count, wanted = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local queue_count = #KEYS - 2 - batch_count
local function queue_key(index) return KEYS[2 + batch_count + index] end

local function plan_strictly()
  local plan = {}
  for index = 1, queue_count do
    local count = math.min(wanted, redis.call('LLEN', queue_key(index)))
    if count > 0 then plan[#plan + 1] = {index = index, count = count} end
    wanted = wanted - count
    if wanted == 0 or #plan == batch_count then break end
  end
  return plan
end

local function plan_by_weight()
  local waiting, total = {}, 0
  for index = 1, queue_count do
    local length = redis.call('LLEN', queue_key(index))
    if length > 0 then
      local weight = tonumber(ARGV[6 + index])
      waiting[#waiting + 1] = {index = index, count = 0, length = length, weight = weight}
      total = total + weight
    end
  end
  local plan = {}
  for draw = 7 + queue_count, #ARGV do
    if #waiting == 0 or wanted == 0 then break end
    local point, chosen = tonumber(ARGV[draw]) * total, 1
    while chosen < #waiting and point >= waiting[chosen].weight do
      point, chosen = point - waiting[chosen].weight, chosen + 1
    end
    local queue = waiting[chosen]
    if queue.count == 0 then plan[#plan + 1] = queue end
    local share = math.min(math.ceil(wanted / (#ARGV - draw + 1)), queue.length - queue.count)
    queue.count, wanted = queue.count + share, wanted - share
    if queue.count == queue.length then total = total - table.remove(waiting, chosen).weight end
  end
  return plan
end

if not redis.call('ZSCORE', holders, ARGV[1]) then return nil end

local sources = {}
if ARGV[6] == '0' or is_new_request(held, first_number + batch_count - 1) then
  for batch, part in ipairs(#ARGV > 6 and plan_by_weight() or plan_strictly()) do
    local queue = queue_key(part.index)
    local count = fitting(queue, part.count, tonumber(ARGV[5]))
    take(queue, count, held, first_number + batch - 1, KEYS[2 + batch], queue)
    sources[batch] = queue
    -- In strict order, no job may pass those that were left behind.
    if count < part.count then break end
  end
else
  for batch = 1, batch_count do
    sources[batch] = redis.call('HGET', held, first_number + batch - 1) or ''
  end
end
return sources
