#pragma once

#include <span>
#include <string_view>

#include "ir/graph.hpp"

// The passes, listed by their folders. What they are written with is in rewriting/.

namespace ulna {

/// A portable rewrite, run for every backend. It keeps the graph's inputs, and the number and types
/// of its outputs. It adds no multiplication by zero, so a NaN or an infinity reaches only the
/// results that depend on it in the model.
struct Pass {
  std::string_view name;
  void (*run)(Graph& graph);
};

/// Every pass, in the order in which `simplify` runs them. None needs another to be correct.
std::span<const Pass> passes();

void simplify(Graph& graph);

/// Not one of those, since it depends on the backend: an op that is only short for several others,
/// as DynamicEncoding is, becomes those where it is unwanted.
void spell_out_shorthands(Graph& graph, FunctionRef<bool(const Node&)> is_unwanted);

// cleanup/: less to compute, in the forms that kernels expect.

/// Drops the nodes that no output depends on.
void remove_dead_code(Graph& graph);

/// Computes and stores in float32 what the model has in float16. Its own casts still round.
void widen_float16(Graph& graph);

/// Simplifies operations with a scalar constant: x * 1, small powers, bounds as clamps.
void apply_identities(Graph& graph);

/// Computes once what two nodes compute alike.
void merge_common_subexpressions(Graph& graph);

/// Turns nodes that read only constants into constants, dequantised weights included.
void fold_constants(Graph& graph);

/// Widens attention's masks to all keys, and parts a lone channel's scale from its Normalize.
void spell_out_broadcasts(Graph& graph);

// patterns/: one op for what exporters write out as several.

void recognize_activations(Graph& graph);
void recognize_normalization(Graph& graph);
void recognize_attention(Graph& graph);

/// The one pass that means to change results: those at zeros, which the written form gets wrong.
void recognize_atan2(Graph& graph);

/// Makes a dilated convolution of one between space-to-batch and batch-to-space.
void recognize_dilation(Graph& graph);

// layout/: fewer copies.

/// Merges chains of reshapes and strided copies, and drops those that do nothing.
void merge_movement(Graph& graph);

/// Reorders the axes of the ops between transposes wherever that moves fewer bytes, which leaves a
/// convolutional network channels-last from end to end.
void cancel_transposes(Graph& graph);

// quantization/: integer ops for float ones between Dequantize and Quantize.

/// Moves data as integers where it comes from a Dequantize.
void sink_dequantize(Graph& graph);

/// Turns Dequantize, float op, Quantize into an integer op that is at most one step from it.
void fold_quantization(Graph& graph);

/// Sums in integers where a product has 8-bit operands, but a result that stays in float.
void sum_products_in_integers(Graph& graph);

// products/: more of the work for the kernels of convolutions and matrix products.

/// Turns the Fourier transforms of audio models into matrix products.
void multiply_out_fourier_transforms(Graph& graph);

/// Folds a Pad into the window of the op that reads it. A graph with one has its crops folded too.
void fold_padding(Graph& graph);

/// Folds batch normalisation, biases and scales into the weights before them.
void fold_affine(Graph& graph);

/// Turns a transposed convolution into ordinary ones, for the phases of its output.
void split_conv_transposes(Graph& graph);

/// The same for a layer with quantised input and weights, which they stay.
void split_quantized_conv_transposes(Graph& graph);

/// Makes common ops of 3-D convolutions, depth multipliers, and weights that come at run time.
void rewrite_rare_convolutions(Graph& graph);

/// Folds transposes into matrix products, and moves reshapes out from behind them.
void tidy_products(Graph& graph);

}  // namespace ulna
