-- A parked queue that has to wait is still looked at now and then, because the server with its
-- slots may die.
-- The more parked queues there are in a class's index, the less often each is.
local function recheck_ms(index) return 500 + redis.call('ZCARD', index) end
