-- Whether a request is new. An owner numbers its requests and repeats one whose reply was lost,
-- and a late copy of an old one must change nothing either.
local function is_new_request(owned, last_number, field)
  field = field or 'last'
  if tonumber(redis.call('HGET', owned, field) or 0) >= tonumber(last_number) then return false end
  redis.call('HSET', owned, field, last_number)
  return true
end
