# frozen_string_literal: true

# What the number of classes costs, with varied jobs in one queue.
module Bench
  { 1 => "1 class", 200 => "200 classes", 2000 => "2,000 classes" }.each do |classes, column|
    scenario "classes-#{classes}", column: do
      figure :"classes_drain_#{classes}", "Drain, jobs/s",
             (at_least(0.7, times: "interlock", at: :classes_drain_1) if classes > 1)
      figure :"classes_resident_#{classes}", "Peak resident while draining, MiB"
      figure :"scrape_#{classes}", "A scrape of /metrics, ms", at_most(250)
      figure :"scrape_size_#{classes}", "Its size, KiB"
      figure :"scrape_resident_#{classes}", "Peak resident after three scrapes, MiB"
      measure do
        mix = vary(classes:)
        produce(300_000, mix:)
        drained = drain(300_000, mix:).then { |worker| [worker.rate, worker.peak_resident_mib] }
        start_over
        # One thread gets through no-ops alone. Jobs that sleep show every class to every thread.
        produce(50_000, mix:)
        server, address = ready_server(count: 50_000, mix:, mix_sleep_us: 10)
        collect(1, "last", from: [server])
        text = nil
        scrapes = Array.new(3) { seconds_for { text = Net::HTTP.get(URI("http://#{address}/metrics")) } }
        [*drained, 1000 * scrapes.sort[1], text.bytesize / 1024.0, server.peak_resident_mib]
      end
    end
  end
end
