# frozen_string_literal: true

# The command line's small commands, and command workers.
module Bench
  class Trial
    # The median from starting the block's process to its end.
    def milliseconds_to_run
      times = Array.new(7) { seconds_for { yield.tap(&:wait).check_health } }
      1000 * Bench.percentiles(times, 50).first
    end
  end

  scenario "command-workers", also: %w[bare] do
    # Each job also starts the subreaper that ends its processes, so half is the limit.
    figure :command_workers, "Jobs that run /bin/true on 10 threads, jobs/s"
    measure do
      count = 1000
      next finish(contend("spawn", count:, threads: 10, program: "/bin/true")).rate unless interlock?

      configure(workers: { True: { command: %w[/bin/true] } })
      between_no_ops(count, mix: mix_of([["True", "default", "[1]"]]))
    end
  end

  small_commands = [%w[--version], %w[enqueue Mail], %w[stats], %w[queues], %w[processes], %w[jobs list],
                    %w[why Mail], %w[flag list], %w[pause Mail --yes]]
  programs = { "core" => ["A core-only program", "#{BINARIES}/bench_interlock"],
               "stock" => ["The stock binary", Stock::BINARY] }
  programs.each do |name, (column, program)|
    scenario "start-#{name}", column:, max_runs: 1 do
      small_commands.each_with_index do |words, index|
        figure :"start_#{name}_#{index}", "`#{words.join(" ")}` beside 500 queues, ms", at_most(50)
      end
      measure do
        mix = vary(queues: 500)
        produce(20_000, mix:)
        small_commands.map { |words| milliseconds_to_run { start(name) { [program, *words] } } }
      end
    end
  end
end
