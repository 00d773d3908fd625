-- A lot that has to wait is still looked at now and then, because the holder of its slots may die.
-- The more lots there are in a class's index, the less often each is.
local function recheck_ms(index) return 500 + redis.call('ZCARD', index) end
