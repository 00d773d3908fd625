-- Tells a deletion that is copying the list, if there is one, how many jobs went back to its front.
local function count_returned(counter, jobs)
  if redis.call('EXISTS', counter) == 1 then redis.call('INCRBY', counter, jobs) end
end
