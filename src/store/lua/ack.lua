#!lua
-- For moves that add to Redis's memory: a full Redis refuses the whole call.
-- include ack
