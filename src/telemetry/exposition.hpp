#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

namespace interlock::telemetry {

using Labels = std::map<std::string, std::string>;

/// A metric's name and meaning.
struct Metric {
  const char* name;
  const char* help;
};

/// Values that are gathered for one scrape and written in Prometheus's text format. The job
/// threads keep plain numbers of their own: shared Prometheus objects would cost a third of a job.
///
/// Values with the same name and labels add up. A name that Prometheus would refuse, or one that
/// is used for two kinds of metric, throws Error.
class Exposition {
  struct Series;

 public:
  /// Adds several values under one set of labels, which is looked up only once.
  class Subject {
   public:
    void counter(const Metric& metric, double value) const;
    void gauge(const Metric& metric, double value) const;
    /// `counts` is not cumulative, and has one more element than `bounds`.
    void histogram(const Metric& metric, std::span<const double> bounds,
                   std::span<const double> counts, double sum) const;

   private:
    friend Exposition;
    Subject(Series& series, const Labels& labels) : series_{series}, labels_{labels} {}

    Series& series_;
    const Labels& labels_;
  };

  Exposition();
  ~Exposition();

  Subject about(const Labels& labels);

  void counter(const Metric& metric, const Labels& labels, double value) {
    about(labels).counter(metric, value);
  }
  void gauge(const Metric& metric, const Labels& labels, double value) {
    about(labels).gauge(metric, value);
  }
  void histogram(const Metric& metric, const Labels& labels, std::span<const double> bounds,
                 std::span<const double> counts, double sum) {
    about(labels).histogram(metric, bounds, counts, sum);
  }

  std::string text() const;

 private:
  std::unique_ptr<Series> series_;
};

}  // namespace interlock::telemetry
