#!lua
-- Adds to the counters of one period. A full Redis refuses the whole script.
-- KEYS: the period's hash.
-- ARGV: its time to live in seconds, then pairs of a field and an amount.
for field = 2, #ARGV, 2 do
  -- A counter that overflows must not stop the others.
  redis.pcall('HINCRBY', KEYS[1], ARGV[field], ARGV[field + 1])
end
redis.call('EXPIRE', KEYS[1], ARGV[1])
