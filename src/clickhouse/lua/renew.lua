-- ARGV: member, owner, milliseconds. Returns 0 if the registration has lapsed or is gone.
-- include registry
if not is_live(ARGV[1]) or redis.call('HGET', owners, ARGV[1]) ~= ARGV[2] then return 0 end
extend(ARGV[1], ARGV[3])
return 1
