#include "base/monitoring/metrics.h"

#include <algorithm>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "base/json/json_writer.h"

namespace fanlight {
namespace {

prometheus::Registry& registry() {
  static prometheus::Registry only;
  return only;
}

// The sum of a counter's or gauge's series, or a histogram's buckets. The last bucket's bound is null.
JsonText series_json(const prometheus::MetricFamily& family) {
  double sum = 0;
  JsonText buckets = json_array();
  for (const prometheus::ClientMetric& series : family.metric) {
    sum += series.counter.value + series.gauge.value;
    for (const auto& [count, bound] : series.histogram.bucket) buckets.push(json_array(bound, count));
  }
  return buckets == "[]" ? JsonText{fmt::to_string(sum)} : buckets;
}

}  // namespace

Counter::Counter(const std::string& name, const std::string& help, const MetricLabels& labels)
    : series_{prometheus::BuildCounter().Name(name).Help(help).Register(registry()).Add(labels)} {}

void Counter::add(size_t count) const { series_.Increment(static_cast<double>(count)); }

void Counter::add_seconds(Instant::duration span) const { series_.Increment(to_seconds(span)); }

size_t Counter::value() const { return static_cast<size_t>(series_.Value()); }

Gauge::Gauge(const std::string& name, const std::string& help)
    : series_{prometheus::BuildGauge().Name(name).Help(help).Register(registry()).Add({})} {}

void Gauge::add(double change) const { change < 0 ? series_.Decrement(-change) : series_.Increment(change); }

void Gauge::set(size_t value) const { series_.Set(static_cast<double>(value)); }

size_t Gauge::value() const { return static_cast<size_t>(series_.Value()); }

Histogram::Histogram(const std::string& name, const std::string& help,
                     const std::vector<double>& bucket_bounds)
    : series_{
          prometheus::BuildHistogram().Name(name).Help(help).Register(registry()).Add({}, bucket_bounds)} {}

void Histogram::observe(double value) const { series_.Observe(value); }

std::string render_metrics(const std::map<std::string, std::string>& aliases) {
  std::vector<prometheus::MetricFamily> families = registry().Collect();
  for (size_t index = families.size(); index-- > 0;) {
    if (const auto alias = aliases.find(families[index].name); alias != aliases.end()) {
      families.push_back(families[index]);
      families.back().name = alias->second;
    }
  }
  return prometheus::TextSerializer{}.Serialize(families);
}

std::string metrics_json(const std::vector<std::string_view>& names) {
  JsonText metrics = json_object();
  for (const prometheus::MetricFamily& family : registry().Collect()) {
    if (std::ranges::count(names, family.name) > 0) metrics.add(family.name, series_json(family));
  }
  return metrics;
}

}  // namespace fanlight
