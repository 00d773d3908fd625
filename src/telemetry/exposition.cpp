#include "telemetry/exposition.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace interlock::telemetry {

struct Exposition::Registry : prometheus::Registry {
  auto& family(auto builder, const Metric& metric) {
    return builder.Name(metric.name).Help(metric.help).Register(*this);
  }
};

Exposition::Exposition() : registry_{std::make_unique<Registry>()} {}
Exposition::~Exposition() = default;

void Exposition::counter(const Metric& metric, const Labels& labels, double value) {
  registry_->family(prometheus::BuildCounter(), metric).Add(labels).Increment(value);
}

void Exposition::gauge(const Metric& metric, const Labels& labels, double value) {
  registry_->family(prometheus::BuildGauge(), metric).Add(labels).Increment(value);
}

void Exposition::histogram(const Metric& metric, const Labels& labels,
                           const std::vector<double>& bounds, const std::vector<double>& counts,
                           double sum) {
  auto& family = registry_->family(prometheus::BuildHistogram(), metric);
  family.Add(labels, bounds).ObserveMultiple(counts, sum);
}

std::string Exposition::text() const {
  return prometheus::TextSerializer{}.Serialize(registry_->Collect());
}

}  // namespace interlock::telemetry
