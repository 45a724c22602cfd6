#pragma once

#include "backends/opencl/layers/layers.hpp"

namespace ulna::opencl {

struct Gemm;

/// The types that a Conv or MatMul works in, its weights, and its epilogue.
class Product {
 public:
  /// `depth` is the number of terms in each sum.
  Product(const Node& node, int64_t depth, JobBuilder& builder);

  bool is_integer() const { return output_ != nullptr; }
  DataType sum() const { return sum_; }
  DataType weight_storage() const { return weight_storage_; }
  bool uses_tensor_cores() const;

  /// What kernels/sums.cl takes.
  Parameters parameters() const;

  /// Brings the weights into a layout, less their zero points. Those that `meet_padding` are
  /// searched for infinities and NaNs, if they are constant.
  Operand pack_weights(const Copy& layout, DataType storage, bool meet_padding = false) const;

  /// Gives a GEMM its weights, from a layout whose last axes are the depth and the columns.
  void pack_matrix(Gemm& gemm, Copy layout, bool meet_padding = false) const;

  /// Whether such weights could make a NaN of the zeros that kernels read outside the image.
  bool must_skip_padding(const Operand& weights) const {
    return !is_integer() && !weights.is_finite;
  }

  /// The bias, the requantisation, and the chain's followers. A kernel that `is_varied` has many
  /// programs without them; see layers/usual_epilogue.hpp.
  Epilogue complete_epilogue(int width, bool is_varied = false) const;

 private:
  const Node& node_;
  JobBuilder& builder_;
  /// Those of the chain's siblings follow the node's own.
  Value weights_;
  Value bias_;
  const op::Requantize* output_ = nullptr;
  DataType sum_ = DataType::float32;
  DataType weight_storage_ = DataType::float32;
};

/// The inner loop of kernels/gemm_direct.cl.
enum class Arithmetic { plain, halves, bytes };

/// A job for kernels/gemm.cl.
struct Gemm {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// The elements of x that lie side by side.
  int64_t run;
  DataType sum;
  Operand x{};
  Operand w{};
  Arithmetic arithmetic = Arithmetic::plain;
  /// For Arithmetic::bytes, unless they are all 0.
  Operand w_zeros{};
  /// From one batch to the next.
  int64_t x_batch = 0;
  int64_t w_batch = 0;
  int64_t channel_batch = 0;
  /// Whether the batches are groups of channels, side by side in the result.
  bool is_grouped = false;
  /// Those of the job before, if it can feed this one; see `Feeder`.
  int64_t most_held_by_feeder = 0;
  bool feeder_takes_any_rows = false;
  /// For kernels/window.cl.
  Parameters window{};
  std::string window_description{};

  bool has_window() const { return !window_description.empty(); }
  int64_t w_stride() const;
  /// Says that x has no window, and that its rows are so many elements apart.
  void reads_matrix(int64_t x_stride);
};

/// Products have terms of both signs, whose roundings mostly cancel, and carrying would double
/// their registers. So they are summed plainly for as long as even equal terms stay within 1e-4.
constexpr int64_t longest_plain_product = 4 * longest_plain_sum;

/// Whether some tap lies outside the image.
bool has_padding(const op::Window& window);

/// Another algorithm for what a GEMM computes. It is the default if it is the faster.
struct Rival {
  Variant variant;
  /// As `estimate` gives it.
  double time;
};

void add_gemm(const Gemm& gemm, const Product& product, JobBuilder& builder,
              const std::optional<Rival>& rival = std::nullopt);

/// The default way to take a GEMM of floats into y, with no epilogue.
Launches launches_of_floats(const Gemm& gemm, const Operand& y, JobBuilder& builder);

/// For a convolution over one or two axes, with one input channel in each group.
void add_depthwise(const Node& node, const op::Window& window, JobBuilder& builder);

}  // namespace ulna::opencl
