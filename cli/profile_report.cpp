#include "profile_report.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "using_support.hpp"

namespace ulna::cli {
namespace {

/// With the operators, that is about a screenful.
constexpr size_t slowest_layers_shown = 10;

struct OperatorTime {
  std::string op;
  int layers = 0;
  double ms = 0;
  int64_t multiply_adds = 0;
};

/// The slowest first. Fused layers count under the operator of the layer that leads them.
std::vector<OperatorTime> operator_times(const std::vector<LayerTime>& layers) {
  std::vector<OperatorTime> sums;
  std::map<std::string, size_t> positions;
  for (const LayerTime& layer : layers) {
    const auto [entry, is_new] = positions.insert({layer.op, sums.size()});
    OperatorTime& sum = is_new ? sums.emplace_back(OperatorTime{layer.op}) : sums[entry->second];
    ++sum.layers;
    sum.ms += layer.ms;
    sum.multiply_adds += layer.multiply_adds;
  }
  std::ranges::stable_sort(sums, std::greater(), &OperatorTime::ms);
  return sums;
}

void print_heading(std::string_view title, std::string_view columns) {
  print("");
  print(title);
  print(format("{:>10} {:>6} {:>8}  {}", "ms", "share", "GMAC/s", columns));
}

std::string time_columns(double ms, int64_t multiply_adds, double total_ms) {
  const double speed = static_cast<double>(multiply_adds) / ms / 1e6;
  return format("{:10.4f} {:5.1f}% {:>8}", ms, 100 * ms / total_ms,
                multiply_adds > 0 ? format("{:.1f}", speed) : "");
}

void print_layers(std::string_view title, const std::vector<LayerTime>& layers, double total_ms) {
  print_heading(title, "backend    layer");
  for (const LayerTime& layer : layers) {
    const size_t fused = layer.fused_layers.size();
    print(format("{}  {:<10} {} ({}){}", time_columns(layer.ms, layer.multiply_adds, total_ms),
                 layer.backend, layer.layer, layer.op,
                 fused > 0 ? format(" and {} more", fused) : ""));
  }
}

}  // namespace

void print_profile(const Measurements& measured) {
  const double total_ms = measured.layers_ms();
  std::vector<LayerTime> slowest = measured.slowest_layers();
  slowest.resize(std::min(slowest.size(), slowest_layers_shown));
  print_layers("The slowest layers", slowest, total_ms);
  print_heading("By operator", "layers     operator");
  for (const OperatorTime& sum : operator_times(measured.layers)) {
    print(format("{}  {:<10} {}", time_columns(sum.ms, sum.multiply_adds, total_ms), sum.layers,
                 sum.op));
  }
  print_layers("Every layer, in order", measured.layers, total_ms);
}

Json profile_json(const Measurements& measured) {
  Json operators = Json::array();
  for (const OperatorTime& sum : operator_times(measured.layers)) {
    operators.push_back(
        {{"op", sum.op}, {"layers", sum.layers}, {"ms", sum.ms}, {"macs", sum.multiply_adds}});
  }
  Json layers = Json::array();
  for (const LayerTime& layer : measured.layers) {
    layers.push_back({{"layer", layer.layer},
                      {"op", layer.op},
                      {"backend", layer.backend},
                      {"fused_layers", layer.fused_layers},
                      {"ms", layer.ms},
                      {"macs", layer.multiply_adds}});
  }
  return {{"operators", operators}, {"profile", layers}};
}

}  // namespace ulna::cli
