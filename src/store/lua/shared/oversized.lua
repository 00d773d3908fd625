-- As in interlock/job.hpp.
local max_payload_bytes = 16 * 1024 * 1024
