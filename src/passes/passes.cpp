// The order of the passes.

#include "passes/passes.hpp"

namespace ulna {

std::span<const Pass> passes() {
  static constexpr Pass list[] = {
      {"dead code", remove_dead_code},
      {"float16", widen_float16},
      {"fourier", multiply_out_fourier_transforms},
      // Before a division by a constant becomes a product.
      {"atan2", recognize_atan2},
      {"identities", apply_identities},
      {"dequantize", sink_dequantize},
      {"movement", merge_movement},
      // Patterns need each value that they use twice to be one value.
      {"subexpressions", merge_common_subexpressions},
      {"activations", recognize_activations},
      {"normalization", recognize_normalization},
      {"attention", recognize_attention},
      // From here on, what follows a convolution in the model follows it in the graph too.
      {"transposes", cancel_transposes},
      {"quantized transposed convolutions", split_quantized_conv_transposes},
      {"quantization", fold_quantization},
      {"integer sums", sum_products_in_integers},
      {"constants", fold_constants},
      {"dilation", recognize_dilation},
      {"padding", fold_padding},
      {"affine", fold_affine},
      {"transposed convolutions", split_conv_transposes},
      {"rare convolutions", rewrite_rare_convolutions},
      {"broadcasts", spell_out_broadcasts},
      {"products", tidy_products},
  };
  return list;
}

void simplify(Graph& graph) {
  graph.use_counts.emplace();
  for (const Pass& pass : passes()) {
    pass.run(graph);
  }
  graph.use_counts.reset();
}

}  // namespace ulna
