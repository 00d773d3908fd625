#!lua flags=allow-oom
-- Moves a parked queue's newest jobs to the front of their queue.
-- KEYS: the parked queue, the queue, queues, the class's parked queues, parked classes, the queue's
-- count of returned jobs.
-- ARGV: the most to move, the queue's name, the parked queue's name, the class's id. Returns how
-- many.
-- include count_returned
-- include unlist
local moved, bytes = 0, 0
redis.call('SADD', KEYS[3], ARGV[2])
while moved < tonumber(ARGV[1]) and bytes < 1048576 do
  local payload = redis.call('LMOVE', KEYS[1], KEYS[2], 'LEFT', 'RIGHT')
  if not payload then break end
  moved, bytes = moved + 1, bytes + #payload
end
count_returned(KEYS[6], moved)
if redis.call('EXISTS', KEYS[1]) == 0 then unlist(KEYS[4], ARGV[3], KEYS[5], ARGV[4]) end
return moved
