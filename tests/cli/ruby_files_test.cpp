// Configuration files, read here and by Ruby's YAML, Sidekiq and sidekiq-cron.

#include <random>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <interlock/errors.hpp>

#include "config/configuration.hpp"
#include "job/new_job.hpp"
#include "server/worker_registry.hpp"
#include "support/matchers.hpp"
#include "support/redis_server.hpp"
#include "support/ruby.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::test {
namespace {

using Texts = std::vector<std::string>;

struct FilesAsInRuby : ::testing::Test {
  /// Ruby gets each text, as `yaml`, with what `read` made of it, as `ours`, or nil for a refusal.
  /// `comparison` leaves its own reading in `theirs`. Returns the disagreements.
  std::string disagreements(const Texts& texts,
                            const std::function<std::string(const std::string& path)>& read,
                            std::string_view comparison) const {
    Texts cases;
    for (const std::string& yaml : texts) {
      std::string ours = "null";
      try {
        ours = '[' + read(folder.write("file.yml", yaml)) + ']';
      } catch (const ConfigError&) {
        // ignored: Ruby judges the refusal.
      }
      cases.push_back(fmt::format("[{},{}]", json_string(yaml), ours));
    }
    const std::string path = folder.write("cases.json", fmt::format("[{}]", fmt::join(cases, ",")));
    return ruby(redis.url(), fmt::format(R"(
      require "yaml"
      require "date"
      Sidekiq.logger = nil
      JSON.parse(File.read("{}")).each do |yaml, (ours)|
        theirs = nil
        {}
        puts "#{{yaml.inspect}}: #{{ours.inspect}} here, #{{theirs.inspect}} in Ruby" unless ours.eql?(theirs)
      end)",
                                         path, comparison));
  }

  std::string disagreements_on_values(const Texts& texts) const {
    // A time or an infinity is refused, and a number on which Ruby fails may be anything.
    return disagreements(
        texts, [](const std::string& path) { return Setting::load(path).json(); }, R"(
        begin
          value = YAML.unsafe_load(yaml)
        rescue ArgumentError
          next
        end
        inexact = value.is_a?(Array) && value.any? { _1.is_a?(Time) || (_1.is_a?(Float) && !_1.finite?) }
        theirs = JSON.parse(JSON.generate(value)) unless inexact)");
  }

  Folder folder;
  RedisServer redis{{}};
};

TEST_F(FilesAsInRuby, Scalars) {
  std::istringstream words{
      R"(:mail :'a-b' :"q" ::Name :1 a:b ':mail' .5 -.5 +.5 5. 1.5 01.5 1.50 1_000.5 1,000.5 41e7
      41e+7 4.1e7 4.1e+7 4.E-2 1.0e+999 . .inf -.INF .NaN 0 -0 +7 010 -010 08 0o10 0x1F -0x_ff 0X1F
      0b101 1_000 1__0 1_ _1 1,000 1,2,3 18446744073709551616 1:30 1:30:15 -1:30 190:20:30 1:60 12:5
      1:30.5 1:30:15.25 1:2:3:4 yes Yes YES yEs no on OFF true False y n t ~ null Null nULL nil "yes"
      '010' "~" 2027-01-04 2027-1-4 2027-02-30 2027-01-04T10:00:00Z 2027-01-04T10:00 1.2.3 5m é)"};
  Texts texts{"- 2027-01-04 10:00:00 +09:00", "- !!str 010", "- |\n  010\n", "- >-\n  :a\n", "-"};
  for (std::string word; words >> word;) texts.push_back("- " + word);
  EXPECT_EQ(disagreements_on_values(texts), "");
}

TEST_F(FilesAsInRuby, GeneratedNumbers) {
  constexpr std::string_view alphabet = "00011589._,:+-exb";
  std::mt19937 random{2027};
  Texts texts;
  while (texts.size() < 1500) {
    std::string word;
    for (auto size = 1 + (random() % 6); size > 0; --size)
      word += alphabet[random() % alphabet.size()];
    // These are structure, or a number of hours that Ruby cuts short and that is refused here.
    if (word.ends_with(':') || word.starts_with(',')) continue;
    if (word.find(':') != std::string::npos && word.find('_') != std::string::npos) continue;
    texts.push_back("- " + word);
  }
  EXPECT_EQ(disagreements_on_values(texts), "");
}

TEST_F(FilesAsInRuby, KeysAnchorsAndMerges) {
  EXPECT_EQ(disagreements_on_values({
                ":a: 1\n':b': 2\n010: 3\non: 4\n1.5: 5",
                "- - :mail\n  - 2\n- k: :v",
                "a: &a {x: 1, y: 2}\nb: {<<: *a, x: 3}",
                "a: &a {x: 1, y: 2}\nb: {x: 3, <<: *a}",
                "a: &a {x: 1}\nb: &b {x: 2, y: 2}\nc: {<<: [*a, *b], z: 3}",
                "a: &a {x: 1}\nb: &b {x: 2}\nc:\n  <<: *a\n  <<: *b",
                "a: &a {x: {deep: 1}}\nb: &b {<<: *a, y: 2}\nc: {'<<': *b, x: {other: 2}}",
                "a: &n 010\nb: [*n, *n]\nc: &s :name\nd: *s",
            }),
            "");
}

TEST_F(FilesAsInRuby, SidekiqsQueuesWeightsAndSections) {
  const auto read = [](const std::string& path) {
    const ServerOptions server = config::load_configuration(path, "production", {}, {}).server;
    Texts queues;
    bool is_strict = true;
    for (const QueueOption& queue : server.queues) {
      queues.insert(queues.end(), queue.weight.value_or(1), json_string(queue.name));
      is_strict = is_strict && !queue.weight;
    }
    return fmt::format("[[{}],{},{},{},{}]", fmt::join(queues, ","), is_strict, server.concurrency,
                       to_milliseconds(server.shutdown_timeout) / 1000, json_string(server.tag));
  };
  EXPECT_EQ(
      disagreements(
          {
              ":queues:\n  - :mail\n  - default\n:tag: :shop",
              "queues:\n  - - :mail\n    - 2\n  - [low]\n  - other",
              ":queues:\n  - [a, 0]\n  - [b, 0]",
              ":queues:\n  - [a, 0]\n  - [b, '3']\n  - [c, ~]\n  - [d, 010]",
              ":queues:\n  - ':mail'\n  - 010\n  - on\n  - 1.50\n  - 41e7\n  - a b",
              ":queues: [a]\n:concurrency: 0x10\n:timeout: 1:30",
              ":queues: [a]\n:concurrency: 1_0\nproduction:\n  :queues: [[b, 2], c]",
              ":concurrency: 3\n:queues: [a]\n:production:\n  concurrency: 010\ntest:\n  tag: t",
              "b: &b {concurrency: 3, queues: [a]}\nproduction: {concurrency: 4, <<: *b}",
              ":queues: [a]\nproduction:\n:limits: {a: 1}\nretry: 3\n:plug_in: {any: thing}",
          },
          read, R"(
        require "sidekiq/cli"
        require "tempfile"
        cli = Sidekiq::CLI.instance
        cli.send(:set_environment, "production")
        options = Tempfile.create { |file| file.write(yaml); file.flush; cli.send(:parse_config, file.path) }
        theirs = [options[:queues], options[:strict], options.fetch(:concurrency, 10),
                  options.fetch(:timeout, 25), options[:tag].to_s])"),
      "");
}

TEST_F(FilesAsInRuby, SidekiqCronsJobs) {
  const auto read = [](const std::string& path) {
    const config::Configuration configuration =
        config::load_configuration(path, "production", {}, {});
    const CronEntry& entry = registry_of(configuration.workers).cron_entries.at(0);
    return fmt::format("[{},{},{}]", json_string(entry.name), entry.enabled,
                       job::encode(entry.job, wall_now()).payload);
  };
  Texts texts{"- {name: listed, cron: '@daily', klass: Plain}"};
  for (const char* rest : {
           "class: Plain",
           "class: '::Plain'\n  name: other\n  status: :disabled",
           "class: Plain\n  queue: :mail\n  args: [.5, 41e7, 010, ~, {on: off}]",
           "class: Plain\n  args:\n    - :a\n    - :k: :v",
           "class: Plain\n  args: {format: csv}\n  symbolize_args: true",
           "class: Plain\n  args: '[1, \"two\"]'",
           "class: Plain\n  args: plain text",
           "class: Plain\n  args: 41e7",
           "class: Plain\n  args: :5",
           "class: Plain\n  args: 'null'",
           "class: Plain\n  args: false",
           "class: Active\n  active_job: true\n  queue: mail\n  args: [1, {a: {b: 2}}]",
           "class: Active\n  active_job: y\n  symbolize_args: 1\n  args: [{a: {b: 2}}, {}, 4]",
           "class: Elsewhere\n  active_job: true\n  queue_name_prefix: shop",
           "class: B\n  active_job: 1\n  queue_name_prefix: a\n  queue_name_delimiter: .",
       }) {
    texts.push_back(std::string{"nightly:\n  cron: '0 2 * * *'\n  "} + rest);
  }
  EXPECT_EQ(disagreements(texts, read, R"(
        require "active_job"
        require "sidekiq/cron/job"
        ActiveJob::Base.logger = Logger.new(nil)
        ActiveJob::Base.queue_adapter = :sidekiq
        Plain ||= Class.new { include Sidekiq::Worker }
        Active ||= Class.new(ActiveJob::Base)
        meaning = lambda do |job|
          next job.values_at("class", "queue", "args") unless job["wrapped"]
          inner = job["args"].fetch(0)
          job.values_at("class", "wrapped", "queue") + inner.values_at("job_class", "queue_name") +
            [ActiveJob::Arguments.deserialize(inner["arguments"])]
        end

        Sidekiq.redis(&:flushall)
        schedule = YAML.unsafe_load(yaml)
        Sidekiq::Cron::Job.send(schedule.is_a?(Hash) ? :load_from_hash : :load_from_array, schedule)
        entry = Sidekiq::Cron::Job.all.fetch(0)
        entry.enque!
        theirs = [entry.name, entry.enabled?, meaning.(Sidekiq::Queue.all.fetch(0).first.item)]
        ours &&= [*ours[0, 2], meaning.(ours[2])])"),
            "");
}

}  // namespace
}  // namespace interlock::test
