-- Leaves word that an owner's in-flight lists up to `number` at least are accounted for. If the
-- owner comes back, that is how it tells a recovery from a loss of data.
local function record_recovery(owners, owner, owned, recovered, number)
  redis.call('ZADD', owners, 'XX', 0, owner)
  local fetched, acked = unpack(redis.call('HMGET', owned, 'last', 'settled'))
  local last = math.max(number, fetched or 0, acked or 0, redis.call('GET', recovered) or 0)
  redis.call('SET', recovered, last, 'EX', 86400)
end
