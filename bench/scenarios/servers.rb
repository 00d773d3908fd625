# frozen_string_literal: true

# Several servers on one queue of varied jobs. They share the machine's cores, so this shows what
# more of them cost, and not what more machines would gain.
module Bench
  [1, 2, 4, 8].each do |size|
    scenario "servers-#{size}", column: size == 1 ? "1 server" : "#{size} servers" do
      figure :"servers_drain_#{size}", "Drain, jobs/s",
             (at_least(0.7, times: "interlock", at: :servers_drain_1) if size > 1)
      figure :"servers_redis_#{size}", "Redis's CPU for a job, µs"
      figure :"servers_share_#{size}", "The idlest server's jobs, % of an even share"
      measure do
        count = 300_000
        tick = 250
        mix = vary
        servers = Array.new(size) { ready_server(mix:, tick:).first }
        servers.each { _1.signal(:STOP) } # so that all start at once, on a full queue
        produce(count, mix:)
        before = redis_cpu_seconds
        servers.each { _1.signal(:CONT) }
        # Each server may end short of its next tick.
        times = collect((count / tick) - size + 1, "tick", from: servers).map(&:seconds)
        [tick * (times.size - 1) / (times.max - times.min), 1e6 * (redis_cpu_seconds - before) / count,
         100.0 * size * servers.map { _1.events("tick").size }.min / times.size]
      end
    end
  end
end
