#!lua flags=no-writes
-- Reads a page of a sorted set.
-- KEYS: the set. ARGV: the budget in bytes, whether it is strict, and the rank at which to start.
-- To go on after a score instead, then that score; to go on after a member, whether or not it is
-- still there, then that too.
-- Returns members and scores in turn, whether more members have the last of those scores, and the
-- score of a member that a strict budget left out.
-- include set_page
local set, score, member = KEYS[1], ARGV[4], ARGV[5]

-- Redis orders equal scores by bytes, and Lua's `<` goes by the locale.
local function comes_later(other)
  local start = 1
  for _, step in ipairs({4096, 64}) do
    while start <= #member and other:sub(start, start + step - 1) == member:sub(start, start + step - 1) do
      start = start + step
    end
  end
  for index = start, start + 63 do
    local theirs, ours = other:byte(index) or -1, member:byte(index) or -1
    if theirs ~= ours then return theirs > ours end
  end
  return false
end

-- A bulk enqueue can give a million jobs one score.
local function rank_after()
  local low, high = ranks_of(set, score)
  if not member then return high end
  if is_stand_in(member) then
    local job, rank = find_oversized(set, score, member)
    return job and rank + 1 or low
  end
  if redis.call('ZSCORE', set, member) == score then return redis.call('ZRANK', set, member) + 1 end
  while low < high do
    local middle = math.floor((low + high) / 2)
    if comes_later(redis.call('ZRANGE', set, middle, middle)[1]) then high = middle else low = middle + 1 end
  end
  return low
end

local start = score and rank_after() or tonumber(ARGV[3])
local function range(offset, count)
  return redis.call('ZRANGE', set, start + offset, start + offset + count - 1, 'WITHSCORES')
end
local words, left_out = read_page(range, 2, page_jobs, tonumber(ARGV[1]), ARGV[2] == '1')
local is_in_tie = #words > 0 and redis.call('ZCOUNT', set, '-inf', words[#words]) > start + #words / 2
return {abridge_page(words, 2), is_in_tie and 1 or 0, left_out or false}
