#include "telemetry/exposition.hpp"

#include <array>

#include <interlock/errors.hpp>

#include "support/matchers.hpp"

namespace interlock::telemetry {
namespace {

using ::testing::HasSubstr;

TEST(Exposition, AddsUpValuesWithTheSameNameAndLabels) {
  const Metric runs{"runs_total", "Runs."};
  const std::array bounds{1.0, 5.0};
  Exposition out;
  for (int thread = 0; thread < 2; ++thread) {
    out.counter(runs, {{"worker", "A\"\n"}}, 3);
    out.histogram({"seconds", "Times."}, {}, bounds, std::array{1.0, 0.0, 2.0}, 20.25);
  }
  out.counter(runs, {{"queue", "A\"\n"}}, 1);

  const std::string text = out.text();
  EXPECT_THAT(text, HasSubstr(R"(runs_total{worker="A\"\n"} 6)"));
  EXPECT_THAT(text, HasSubstr(R"(runs_total{queue="A\"\n"} 1)"));
  EXPECT_THAT(text, HasSubstr(R"(# TYPE seconds histogram
seconds_count 6
seconds_sum 40.5
seconds_bucket{le="1"} 2
seconds_bucket{le="5"} 2
seconds_bucket{le="+Inf"} 6
)"));
}

TEST(Exposition, RefusesWhatWouldSpoilTheWholeScrape) {
  Exposition out;
  out.gauge({"depth", "Depth."}, {}, 1);
  EXPECT_REFUSED(out.gauge({"two words", ""}, {}, 1), Error, "name of a metric");
  EXPECT_REFUSED(out.gauge({"depth", ""}, {{"a b", "c"}}, 1), Error, "name of a label");
  EXPECT_REFUSED(out.counter({"depth", ""}, {}, 1), Error, "two kinds");
  EXPECT_EQ(out.text(), "# HELP depth Depth.\n# TYPE depth gauge\ndepth 1\n");
}

}  // namespace
}  // namespace interlock::telemetry
