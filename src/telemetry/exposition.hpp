#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace interlock::telemetry {

using Labels = std::map<std::string, std::string>;

/// A metric's name and meaning.
struct Metric {
  const char* name;
  const char* help;
};

/// Values that are gathered for one scrape and written in Prometheus's text format. The job
/// threads keep plain numbers of their own: shared Prometheus objects would cost a third of a job.
class Exposition {
 public:
  Exposition();
  ~Exposition();

  /// Values with the same name and labels add up.
  void counter(const Metric& metric, const Labels& labels, double value);
  void gauge(const Metric& metric, const Labels& labels, double value);
  /// `counts` is not cumulative, and has one more element than `bounds`.
  void histogram(const Metric& metric, const Labels& labels, const std::vector<double>& bounds,
                 const std::vector<double>& counts, double sum);

  std::string text() const;

 private:
  struct Registry;
  std::unique_ptr<Registry> registry_;
};

}  // namespace interlock::telemetry
