#!lua flags=no-writes
-- Reads the members that follow a given one, whether or not that one is still there.
-- KEYS: a sorted set. ARGV: the score, the member, how many to read.
-- Returns members and scores in turn.
local set, score, member = KEYS[1], ARGV[1], ARGV[2]

-- Redis orders equal scores by bytes, and Lua's `<` goes by the locale.
local function comes_later(other)
  local start = 1
  while start <= #member and other:sub(start, start + 63) == member:sub(start, start + 63) do
    start = start + 64
  end
  for index = start, start + 63 do
    local theirs, ours = other:byte(index) or -1, member:byte(index) or -1
    if theirs ~= ours then return theirs > ours end
  end
  return false
end

-- A bulk enqueue can give a million jobs one score.
local low, high = redis.call('ZCOUNT', set, '-inf', '(' .. score), redis.call('ZCOUNT', set, '-inf', score)
while low < high do
  local middle = math.floor((low + high) / 2)
  if comes_later(redis.call('ZRANGE', set, middle, middle)[1]) then high = middle else low = middle + 1 end
end
return redis.call('ZRANGE', set, low, low + ARGV[3] - 1, 'WITHSCORES')
