#!lua flags=allow-oom
-- Copies an oversized job to a string, which can be read in parts.
-- KEYS: its set or list, the copy. ARGV: its stand-in, milliseconds to keep the copy, and its score
-- or else "", its index and the length of its list. Returns whether it was still there.
-- include list_page
-- include set_page
local job
if ARGV[3] ~= '' then
  job = find_oversized(KEYS[1], ARGV[3], ARGV[1])
else
  local index = find_again(KEYS[1], ARGV[1], tonumber(ARGV[4]), tonumber(ARGV[5]))
  job = index and redis.call('LINDEX', KEYS[1], index)
end
if job then redis.call('SET', KEYS[2], job, 'PX', ARGV[2]) end
return job and 1 or 0
