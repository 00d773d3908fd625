#!lua flags=allow-oom
-- For settling that adds nothing, so that a full Redis can be drained.
-- include ack
