# frozen_string_literal: true

require "json"

module Bench
  # Jobs as an application has them: uneven names, and arguments from one id to a few kilobytes of
  # text with escapes. They are the same in every run.
  module Mix
    SEED = 20_270_104
    SIZE = 8000
    WORDS = %w[account archive audit billing build cache comment delivery digest export geo hook image
               import index invoice mail member merge notification order package pipeline project
               refund report repository search subscription sync upload user].freeze
    PROSE = (WORDS + ["Zoë", "größer", "請求書", "🙂", '"quoted"', "C:\\temp", "<b>", "\n", "a,b"]).freeze

    class << self
      def queue_names(count)
        random = Random.new(SEED)
        distinct(count) { WORDS.sample(random.rand(1..3), random:).join("_") }
      end

      # Rows of a class, a queue and arguments in JSON. Each class keeps to one of the queues.
      def jobs(classes:, queues:)
        random = Random.new(SEED)
        names = distinct(classes) do
          first, *rest = WORDS.sample(random.rand(2..4), random:).map(&:capitalize)
          "#{first}::#{rest.join}Worker"
        end
        names.zip(queues.cycle).cycle.first(SIZE).shuffle(random:).zip(arguments).map(&:flatten)
      end

      private

      def distinct(count)
        names = {}
        names[yield] = true while names.size < count
        names.keys
      end

      def arguments
        @arguments ||= Random.new(SEED).then { |random| Array.new(SIZE) { shape(random).to_json } }
      end

      def shape(random)
        id = -> { random.rand(10**random.rand(3..10)) }
        text = ->(words) { Array.new(random.rand(words)) { PROSE.sample(random:) }.join(" ") }
        value = -> { [id.call, text[1..4], random.rand.round(4), true, nil].sample(random:) }
        case random.rand(100)
        when 0...45 then [id.call]
        when 45...65 then [id.call, WORDS.sample(random:), id.call]
        when 65...87 then [id.call, WORDS.sample(random.rand(2..8), random:).to_h { [_1, value.call] }]
        when 87...96 then [Array.new(random.rand(5..60)) { id.call }]
        else [id.call, { "body" => text[30..500] }]
        end
      end
    end
  end

  # How a Trial runs varied jobs.
  module Mixing
    # Has Interlock's servers take these queues, and returns a file for the setting `mix`.
    def vary(classes: 50, queues: 1, weighted: false, only_last: false)
      names = Mix.queue_names(queues)
      configure(queues: weighted ? names.zip((1..5).cycle) : names)
      mix_of(Mix.jobs(classes: [classes, queues].max, queues: only_last ? names.last(1) : names))
    end

    def mix_of(jobs) = write_file("mix.tsv", jobs.map { |job| "#{job.join("\t")}\n" }.join)
  end
end
