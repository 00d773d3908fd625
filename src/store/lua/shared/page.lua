-- include oversized
-- Redis tells a job's size only by handing it to the script, so pages are read here, a few jobs at
-- a time. The limits are those of page_size.hpp.
local page_jobs, page_bytes = 250, 256 * 1024

-- The job as it leaves Redis: itself, or a stand-in if it is oversized (see stand_in.hpp).
local function abridged(job)
  if #job <= max_payload_bytes then return job end
  return '\0oversized ' .. #job .. ' ' .. redis.sha1hex(job)
end

-- `range(offset, count)` gives `width` words for each job, the job first. The page ends with the
-- job that spends the budget. If that is strict, it ends before it, and that job's last word is
-- returned too. It asks for `first_chunk` jobs at first, or else for one.
local function read_page(range, width, most, budget, is_strict, first_chunk)
  local words, count, bytes, chunk = {}, 0, 0, first_chunk or 1
  while count < most do
    local wanted = math.min(chunk, most - count)
    local found = range(count, wanted)
    for first = 1, #found, width do
      bytes = bytes + #found[first]
      if is_strict and bytes > budget then return words, found[first + width - 1] end
      words[count * width + 1] = found[first]
      count = count + 1
      words[count * width] = found[first + width - 1]
      if bytes >= budget then return words end
    end
    if #found < wanted * width then break end
    chunk = math.min(8 * chunk, 32, math.ceil((budget - bytes) * count / bytes))
  end
  return words
end

-- Only a page's last job can be oversized.
local function abridge_page(words, width)
  local last = #words - width + 1
  if last > 0 then words[last] = abridged(words[last]) end
  return words
end
