-- Makes the marker last at least that long. A permanent one stays as it is.
local function extend_marker(marker, milliseconds)
  if not redis.call('SET', marker, 'moving', 'NX', 'PX', milliseconds) then
    redis.call('PEXPIRE', marker, milliseconds, 'GT')
  end
end
