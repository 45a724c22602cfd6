#pragma once

#include <span>
#include <string_view>

#include "formats/tflite/call.hpp"

namespace ulna::tflite {

class Linker;

/// A row of the operator table. Each file in operators/ has the rows of one family.
struct Definition {
  std::string_view name;
  void (*lower)(const Call&);
  /// Optional: refuses, when the file is read, options that `lower` cannot honour.
  void (*check)(const Operator&) = nullptr;
  /// For the documentation.
  std::string_view limits{};
  /// Optional: finds the subgraphs or the variable that the operator names.
  void (*link)(Operator&, Linker&) = nullptr;
  bool custom = false;
  bool takes_complex = false;
  bool takes_resource = false;
};

using Family = std::span<const Definition>;

Family control_operators();
Family convolution_operators();
Family detection_operators();
Family elementwise_operators();
Family indexing_operators();
Family mediapipe_operators();
Family movement_operators();
Family random_operators();
Family recurrent_operators();
Family reduction_operators();
Family signal_operators();
Family slicing_operators();
Family spatial_operators();
Family stablehlo_operators();

/// Null if Ulna lacks the operator.
const Definition* find_definition(std::string_view name, bool custom);

template <class Options>
void check_fused(const Operator& source) {
  check_activation(source.options<Options>().fused_activation_function());
}

}  // namespace ulna::tflite
