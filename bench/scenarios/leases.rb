# frozen_string_literal: true

# How fast one process obtains and cancels leases on one store.
module Bench
  scenario "lease", also: ["bare"] do
    # Taking 15% longer than two bare round trips is 0.87 of their rate.
    figure :lease, "Obtain and cancel a lease from one thread, pairs/s",
           at_least(0.87, times: "bare")
    measure { cycle_leases(10_000).rate }
  end

  scenario "lease-threads" do
    figure :lease_threads, "Obtain and cancel leases from 16 threads, pairs/s",
           at_least(4, times: "interlock", at: :lease)
    measure { cycle_leases(48_000, threads: 16).rate }
  end
end
