#include "formats/tflite/operators.hpp"

#include <algorithm>
#include <array>

#include "formats/tflite/definition.hpp"

namespace ulna::tflite {
namespace {

auto families() {
  return std::array{control_operators(),     convolution_operators(), detection_operators(),
                    elementwise_operators(), indexing_operators(),    mediapipe_operators(),
                    movement_operators(),    random_operators(),      recurrent_operators(),
                    reduction_operators(),   signal_operators(),      slicing_operators(),
                    spatial_operators(),     stablehlo_operators()};
}

}  // namespace

const Definition* find_definition(std::string_view name, bool custom) {
  for (const Family family : families()) {
    for (const Definition& definition : family) {
      if (definition.name == name && definition.custom == custom) {
        return &definition;
      }
    }
  }
  return nullptr;
}

std::vector<std::pair<std::string_view, std::string_view>> supported_operators() {
  std::vector<std::pair<std::string_view, std::string_view>> rows;
  for (const Family family : families()) {
    for (const Definition& definition : family) {
      rows.emplace_back(definition.name, definition.limits);
    }
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

}  // namespace ulna::tflite
