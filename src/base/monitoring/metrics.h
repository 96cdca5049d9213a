#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/time.h"

namespace prometheus {
class Counter;
class Gauge;
class Histogram;
}  // namespace prometheus

// Series of the process's one Prometheus registry. Any thread may update them.
namespace fanlight {

using MetricLabels = std::map<std::string, std::string>;

class Counter {
 public:
  // The same name and labels give the same series.
  Counter(const std::string& name, const std::string& help, const MetricLabels& labels = {});

  void add(size_t count = 1) const;
  void add_seconds(Instant::duration span) const;
  [[nodiscard]] size_t value() const;

 private:
  prometheus::Counter& series_;
};

class Gauge {
 public:
  Gauge(const std::string& name, const std::string& help);

  void add(double change) const;
  void set(size_t value) const;
  [[nodiscard]] size_t value() const;

 private:
  prometheus::Gauge& series_;
};

class Histogram {
 public:
  Histogram(const std::string& name, const std::string& help, const std::vector<double>& bucket_bounds);

  void observe(double value) const;

 private:
  prometheus::Histogram& series_;
};

// Every series in Prometheus's text format. Those named by a key of `aliases` appear under its value too.
[[nodiscard]] std::string render_metrics(const std::map<std::string, std::string>& aliases);

// A JSON object of the named series, each summed over its labels. A histogram is a list of pairs: a bucket's
// upper bound, or null for the last, and the count up to it.
[[nodiscard]] std::string metrics_json(const std::vector<std::string_view>& names);

}  // namespace fanlight
