-- Makes the marker last at least that long. A permanent one stays as it is.
local function extend_marker(marker, milliseconds)
  if redis.call('SET', marker, 'moving', 'NX', 'PX', milliseconds) then return end
  if redis.call('PEXPIRE', marker, milliseconds, 'GT') == 1 then return end
  -- It lasts long enough through another's write. An empty one has WAIT confirm that too.
  redis.call('APPEND', marker, '')
end
