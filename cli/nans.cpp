#include "nans.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/values.hpp"
#include "using_support.hpp"

namespace ulna::cli {

int64_t count_nans(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) {
    return 0;
  }
  return std::ranges::count_if(real_values(tensor, std::nullopt),
                               [](double value) { return std::isnan(value); });
}

std::string nans_text(std::string_view name, int64_t nans, int64_t values) {
  return format("{}: {} of {} values {} NaN", name, nans, values, nans == 1 ? "is" : "are");
}

NanSource::NanSource(const Inputs& inputs, const std::vector<LayerResult>& layers)
    : has_made_up_inputs(inputs.has_made_up()) {
  for (const auto& [name, tensor] : inputs.tensors()) {
    if (count_nans(tensor) > 0) {
      nan_inputs.push_back(name);
    }
  }
  const auto first = std::ranges::find_if(
      layers, [](const LayerResult& layer) { return count_nans(layer.tensor) > 0; });
  if (first != layers.end()) {
    first_layer = *first;
  }
}

void NanSource::print() const {
  for (const std::string& input : nan_inputs) {
    print_row("NaN input", input);
  }
  print_row("first NaN",
            first_layer ? format("'{}' ({}){}", first_layer->layer, first_layer->op,
                                 has_made_up_inputs ? ", on made-up inputs; try real ones" : "")
                        : "in no layer when each runs alone");
}

void NanSource::add_to(Json& report, const std::optional<NanSource>& source) {
  report["nan_inputs"] = source ? Json(source->nan_inputs) : Json::array();
  report["first_nan_layer"] = nullptr;
  if (source && source->first_layer) {
    report["first_nan_layer"] = {{"name", source->first_layer->layer},
                                 {"op", source->first_layer->op}};
  }
}

}  // namespace ulna::cli
