-- Whether a request is new. A holder numbers its requests and repeats one whose reply was lost,
-- and a late copy of an old one must change nothing either.
local function is_new_request(held, last_number, field)
  field = field or 'last'
  if tonumber(redis.call('HGET', held, field) or 0) >= tonumber(last_number) then return false end
  redis.call('HSET', held, field, last_number)
  return true
end
