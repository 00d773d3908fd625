#!lua flags=allow-oom
-- One step of a deletion from the middle of a long list, which changes nothing in the list until
-- the last. A copy of the jobs that stay grows from an origin: to the right by the pages that the
-- caller has chosen from, and to the left by all that is there or gets pushed. Once it reaches both
-- ends, it takes the list's place.
-- ARGV: the deletion; the first job that the copy covers, its index and the list's length at the
-- last step, and how far it is before the origin; a page's distance from the origin, its length and
-- its digest ("" for the first page), how many jobs the copy keeps from the origin up to that page,
-- and whether the page is new or is only to be checked and gone on from; the jobs to delete.
-- Returns the outcome, the list's length, and as far as the outcome has them: the first job, its
-- index and its distance from the origin; the page's digest, how many of its jobs were left out,
-- and the numbers of those with effects left; the next page's index, jobs and digest.
-- include deletion
local _, was_held = hold_lock(read())
local first_job, old_index, old_length, before = read(), read_number(), read_number(), read_number()
local offset, count, digest, kept_before = read_number(), read_number(), read(), read_number()
local is_new = read() == '1'
local length = redis.call('LLEN', list)

-- A copy that passed the limit of memory would have Redis refuse new jobs.
local function can_copy()
  for _, line in ipairs({{'UNLINK', copy}, {'RENAME', copy, list}, {'PERSIST', list}}) do
    local exists, is_allowed = pcall(redis.acl_check_cmd, unpack(line))
    if not (exists and is_allowed) then return false end
  end
  local info, bytes = redis.pcall('INFO', 'memory'), redis.pcall('MEMORY', 'USAGE', list, 'SAMPLES', 0)
  if type(info) ~= 'string' or type(bytes) ~= 'number' then return false end
  local function field(name) return tonumber(info:match('\n' .. name .. ':(%d+)')) or 0 end
  local limit = field('maxmemory') > 0 and field('maxmemory') or field('total_system_memory')
  return limit == 0 or field('used_memory') + bytes < 0.9 * limit
end

-- Packing is several times as fast as table.concat.
local function digest_of(jobs) return redis.sha1hex(cmsgpack.pack(jobs)) end

local function add_to_copy(command, jobs)
  if #jobs > 0 then redis.call(command, copy, unpack(jobs)) end
  redis.call('PEXPIRE', copy, lock_ms)
end

if not was_held then return {'lost'} end
if digest == '' then
  if not can_copy() then return {'impossible'} end
  redis.call('UNLINK', copy)
end
local index = find_again(list, first_job, old_index, old_length)
if not index or redis.call('LLEN', copy) < before + kept_before then return {'lost'} end

-- More than was pushed since the last step, so that it catches up.
local goal, pages = before + math.min(index - old_index, 10000), 0
while index > 0 and (pages < 2 or before <= goal) do
  local jobs = list_page(list, index - length - 1)
  add_to_copy('LPUSH', jobs)
  first_job, index, before, pages = abridged(jobs[#jobs]), index - #jobs, before + #jobs, pages + 1
end

-- While this page is in its place, servers have taken nothing that the copy has. They may have put
-- other jobs in the places of those that they took, though, so it must also lie before all of
-- those.
local start = index + before + offset
local page = redis.call('LRANGE', list, start, start + count - 1)
local found_digest = digest_of(page)
local may_be_refilled = length - start - count < tonumber(redis.call('GET', returned) or 0)
if #page < count or digest ~= '' and (found_digest ~= digest or may_be_refilled) then
  return {'changed', length, first_job, index, before}
end
redis.call('SET', returned, 0, 'PX', 2 * lock_ms)

local positions, kept, gone = pick_doomed(is_new and page or {})
local copied = before + kept_before
if copied > 0 then redis.call('LTRIM', copy, 0, copied - 1) else redis.call('UNLINK', copy) end
add_to_copy('RPUSH', kept)

local following = start + count
local jobs = next_page(list, following, count)
-- A key that outlived its job would turn new jobs away, so it goes first. The copy may yet be lost,
-- so the caller applies any other effect once the list is replaced.
local unfinished = {}
spare_copies(gone, jobs)
for _, job in pairs(gone) do
  local has_more_effects = false
  for _, effect in ipairs(job.effects) do
    if effect[1] == 'free' then
      apply_effects({effect})
    elseif effect[1] ~= 'delete' or redis.call('EXISTS', effect[2]) == 1 then
      has_more_effects = true
    end
  end
  if has_more_effects then unfinished[#unfinished + 1] = job.number end
end

-- Servers may change the last jobs between any two steps, so those are copied all at once.
local outcome, rest = 'copied', length - following
if index == 0 and rest <= 8 * page_jobs then
  local last_jobs = list_page(list, following, rest, 8 * page_bytes)
  if #last_jobs == rest then
    add_to_copy('RPUSH', last_jobs)
    redis.call('UNLINK', list, returned)
    redis.call('RENAME', copy, list)
    redis.call('PERSIST', list)
    outcome, length = 'replaced', redis.call('LLEN', list)
    following = length - rest
  end
end
local next_digest = digest_of(jobs)
return {outcome, length, first_job, index, before, found_digest, #positions, unfinished, following,
        abridge_page(jobs, 1), next_digest}
