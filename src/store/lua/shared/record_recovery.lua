-- Leaves word that a holder's batches up to `number` at least are accounted for. If the holder
-- comes back, that is how it tells a recovery from a loss of data.
local function record_recovery(holders, holder, held, recovered, number)
  redis.call('ZADD', holders, 'XX', 0, holder)
  local fetched, settled = unpack(redis.call('HMGET', held, 'last', 'settled'))
  local last = math.max(number, fetched or 0, settled or 0, redis.call('GET', recovered) or 0)
  redis.call('SET', recovered, last, 'EX', 86400)
end
