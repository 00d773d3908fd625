#!lua flags=no-writes
-- Reads a page of a list.
-- KEYS: the list. ARGV: the most jobs, the budget in bytes, whether it is strict, and the index at
-- which to start. To go on to the left from a job, then that job, the list's length when it was at
-- that index, and the count of its page; if it is gone, the page is the oldest.
-- Returns the list's length, the index at which it started, and the jobs.
-- include list_page
local list, most, start, last_job = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[4]), ARGV[5]
local length = redis.call('LLEN', list)
if last_job then start = (find_again(list, last_job, start, tonumber(ARGV[6])) or length) - length - 1 end
local jobs = last_job and next_page(list, start, tonumber(ARGV[7]), most)
  or list_page(list, start, most, tonumber(ARGV[2]), ARGV[3] == '1')
return {length, start, abridge_page(jobs, 1)}
