-- ARGV: member, a spare member, owner, milliseconds. Returns the member that it registered: the
-- spare one if another run of the same job has the first, so that neither can remove the other.
-- include registry
local member = is_live(ARGV[1]) and ARGV[2] or ARGV[1]
extend(member, ARGV[4])
redis.call('HSET', owners, member, ARGV[3])
return member
