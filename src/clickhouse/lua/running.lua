-- Forgets lapsed registrations, and returns a member and its owner for each of the others.
-- include registry
local running = {}
for _, member in ipairs(redis.call('ZRANGE', writers, 0, -1)) do
  if is_live(member) then
    running[#running + 1] = {member, redis.call('HGET', owners, member) or ''}
  else
    redis.call('ZREM', writers, member)
    redis.call('HDEL', owners, member)
  end
end
return running
