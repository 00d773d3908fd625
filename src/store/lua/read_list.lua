#!lua flags=no-writes
-- Reads a page of a list.
-- KEYS: the list. ARGV: the most jobs, the budget in bytes, whether it is strict, and the index at
-- which to start. To go on to the left from a job, then that job and the list's length when it was
-- at that index; if it is gone, the page is the oldest.
-- Returns the list's length, the index at which it started, and the jobs.
-- include oversized
-- include page
-- include list_page
local list, start = KEYS[1], tonumber(ARGV[4])
local length = redis.call('LLEN', list)
if ARGV[5] then start = (find_again(list, ARGV[5], start, tonumber(ARGV[6])) or length) - length - 1 end
local jobs = list_page(list, start, tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3] == '1')
return {length, start, abridge_page(jobs, 1)}
