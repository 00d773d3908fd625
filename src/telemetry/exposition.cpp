#include "telemetry/exposition.hpp"

#include <limits>
#include <sstream>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <prometheus/check_names.h>
#include <prometheus/text_serializer.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock::telemetry {
namespace {

using prometheus::MetricType;

struct HashOfValues {
  std::size_t operator()(const Labels& labels) const {
    std::size_t hash = 0;
    for (const auto& [name, value] : labels) hash = (31 * hash) + std::hash<std::string>{}(value);
    return hash;
  }
};

struct Total {
  double value = 0;
  std::vector<double> bucket_counts;
};

struct Family {
  std::string help;
  MetricType type;
  std::vector<double> bounds{};
  std::unordered_map<const Labels*, Total> totals{};
};

prometheus::ClientMetric sample_of(const Family& family, const Labels& labels, const Total& total) {
  prometheus::ClientMetric sample;
  sample.label.reserve(labels.size());
  for (const auto& [name, value] : labels) sample.label.push_back({name, value});
  // The serializer reads the one that goes with the family's type.
  sample.counter.value = sample.gauge.value = sample.histogram.sample_sum = total.value;
  for (std::size_t bucket = 0; bucket < total.bucket_counts.size(); ++bucket) {
    sample.histogram.sample_count += static_cast<std::uint64_t>(total.bucket_counts[bucket]);
    sample.histogram.bucket.push_back({sample.histogram.sample_count, family.bounds[bucket]});
  }
  return sample;
}

}  // namespace

// The library's own registry copies and hashes the labels for every value, which took most of a
// scrape with thousands of classes.
struct Exposition::Series {
  Family& family(const Metric& metric, MetricType type) {
    auto found = families.find(std::string_view{metric.name});
    if (found == families.end()) {
      if (!prometheus::CheckMetricName(metric.name)) {
        throw Error{in_quotes(metric.name) + " cannot be the name of a metric"};
      }
      found = families.emplace(metric.name, Family{metric.help, type}).first;
    }
    if (found->second.type != type) throw Error{in_quotes(metric.name) + " has two kinds of value"};
    return found->second;
  }

  std::unordered_set<Labels, HashOfValues> label_sets;
  std::map<std::string, Family, std::less<>> families;
};

Exposition::Exposition() : series_{std::make_unique<Series>()} {}
Exposition::~Exposition() = default;

Exposition::Subject Exposition::about(const Labels& labels) {
  auto found = series_->label_sets.find(labels);
  if (found == series_->label_sets.end()) {
    for (const auto& [name, value] : labels) {
      if (!prometheus::CheckLabelName(name)) {
        throw Error{in_quotes(name) + " cannot be the name of a label"};
      }
    }
    found = series_->label_sets.insert(labels).first;
  }
  return {*series_, *found};
}

void Exposition::Subject::counter(const Metric& metric, double value) const {
  series_.family(metric, MetricType::Counter).totals[&labels_].value += value;
}

void Exposition::Subject::gauge(const Metric& metric, double value) const {
  series_.family(metric, MetricType::Gauge).totals[&labels_].value += value;
}

void Exposition::Subject::histogram(const Metric& metric, std::span<const double> bounds,
                                    std::span<const double> counts, double sum) const {
  Family& family = series_.family(metric, MetricType::Histogram);
  if (family.bounds.empty()) {
    family.bounds.assign(bounds.begin(), bounds.end());
    family.bounds.push_back(std::numeric_limits<double>::infinity());
  }
  if (counts.size() != family.bounds.size()) {
    throw Error{in_quotes(metric.name) + " has the wrong number of buckets"};
  }
  Total& total = family.totals[&labels_];
  total.value += sum;
  total.bucket_counts.resize(counts.size());
  for (std::size_t bucket = 0; const double count : counts) total.bucket_counts[bucket++] += count;
}

// One family at a time, because the library's form of a sample is large.
std::string Exposition::text() const {
  std::ostringstream text;
  for (const auto& [name, family] : series_->families) {
    std::vector<prometheus::MetricFamily> one{{name, family.help, family.type, {}}};
    one.front().metric.reserve(family.totals.size());
    for (const auto& [labels, total] : family.totals) {
      one.front().metric.push_back(sample_of(family, *labels, total));
    }
    prometheus::TextSerializer{}.Serialize(text, one);
  }
  return std::move(text).str();
}

}  // namespace interlock::telemetry
