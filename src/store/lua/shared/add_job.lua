local listed_queue

-- Adds a job to a sorted set, or with a score of "" to a queue, which it lists in `queues`.
local function add_job(queues, target, score, queue, payload)
  if score == '' then
    if queue ~= listed_queue then redis.call('SADD', queues, queue) end
    listed_queue = queue
    redis.call('LPUSH', target, payload)
  else
    redis.call('ZADD', target, score, payload)
  end
end
