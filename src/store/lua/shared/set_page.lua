-- include page
-- The ranks of the first member that has this score, and of the first that has a greater one.
local function ranks_of(set, score)
  return redis.call('ZCOUNT', set, '-inf', '(' .. score), redis.call('ZCOUNT', set, '-inf', score)
end

local function is_stand_in(job)
  return job:sub(1, 11) == '\0oversized '
end

-- The member that a stand-in is for, and its rank, or nil.
local function find_oversized(set, score, stand_in)
  local low, high = ranks_of(set, score)
  for rank = low, high - 1 do
    local job = redis.call('ZRANGE', set, rank, rank)[1]
    if abridged(job) == stand_in then return job, rank end
  end
end
