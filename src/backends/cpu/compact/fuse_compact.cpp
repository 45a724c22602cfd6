// The ops that read compact weights where they lie: a matrix product, and an embedding's lookup.

#include "backends/cpu/compact/compact_product.hpp"
#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/fusion.hpp"
#include "backends/cpu/panels.hpp"
#include "backends/cpu/products/epilogue.hpp"
#include "backends/cpu/products/gemm_weights.hpp"
#include "ops/checks.hpp"
#include "ops/gather.hpp"
#include "ops/matmul.hpp"

namespace ulna::cpu {
namespace {

/// Reads a row of the table out of its sliver, which a tied product shares.
class CompactLookup final : public Workload {
 public:
  CompactLookup(const CompactWeights& table, Value indices, const Target& target)
      : kernels_(target.kernels<CompactKernels>()),
        weights_(sliver_weights(table, target)),
        rows_(table.rows),
        depth_(table.blocks.depth),
        picks_(indices.count()),
        is_wide_(indices.dtype() == DataType::int64),
        sliver_floats_(weights_->slivers.depth * kernels_.lanes),
        threads_(target.threads) {}

  std::vector<MemoryInfo> memory() const override {
    return {scratch_of(threads_ * sliver_floats_ * float_bytes)};
  }

  void run(const Invocation& call) const override {
    const auto row_of = [&](int64_t pick) {
      return op::checked_index(
          is_wide_ ? call.input<int64_t>(0)[pick] : call.input<int32_t>(0)[pick], rows_);
    };
    // Tasks must not throw.
    for (int64_t pick = 0; pick < picks_; ++pick) {
      row_of(pick);
    }
    const int64_t lanes = kernels_.lanes;
    const double cycles = static_cast<double>(depth_) * cost::cycles_per_looked_up_element;
    parallel_for(call.threads, picks_, cycles, [&](Range picks, int thread) {
      float* sliver = reinterpret_cast<float*>(call.scratch) + thread * sliver_floats_;
      for (int64_t pick = picks.begin; pick < picks.end; ++pick) {
        const int64_t row = row_of(pick);
        kernels_.widen(weights_->slivers, row / lanes, 0, weights_->slivers.depth, sliver, lanes);
        const float* column = sliver + row % lanes;
        float* y = call.output<float>() + pick * depth_;
        for (int64_t k = 0; k < depth_; ++k) {
          y[k] = column[k * lanes];
        }
      }
    });
  }

 private:
  const CompactKernels& kernels_;
  std::shared_ptr<const SliverWeights> weights_;
  int64_t rows_;
  int64_t depth_;
  int64_t picks_;
  bool is_wide_;
  int64_t sliver_floats_;
  int threads_;
};

std::optional<CompactWeights> compact_factor(const Node& node, const Target& target) {
  const auto* matmul = node.op.as<op::MatMul>();
  return matmul != nullptr && node.input(1).constant()
             ? worthwhile_compact_form(node.input(1).constant(), !matmul->transpose_b, target)
             : std::nullopt;
}

/// Weights that were saved as floats have been looked at before, and need not be read now.
std::optional<CompactWeights> lossless_factor(const Node& node, const Target& target) {
  const bool is_large =
      node.op.as<op::MatMul>() != nullptr && node.input(1).count() >= cost::least_widened_weights;
  const std::optional<Product> product = is_large ? product_of(node) : std::nullopt;
  return product && !has_saved_gemm_weights(*product, target)
             ? lossless_compact_form(product->weights, product->depth_major, target)
             : std::nullopt;
}

}  // namespace

std::optional<Fused> fuse_compact_product(const Node& node, const Neighbours& neighbours,
                                          const Target& target) {
  std::optional<CompactWeights> weights = compact_factor(node, target);
  weights = weights ? weights : lossless_factor(node, target);
  if (!weights) {
    return std::nullopt;
  }
  Fused fused{{&node}, {node.input(0)}};
  const int bias_slot = node.input(2) ? add_input(fused.inputs, node.input(2)) : -1;
  Epilogue epilogue(node.output());
  const Neighbours::Nodes followers = neighbours.chain_after(
      node.output(),
      [&](const Node& next, Value) { return epilogue.absorb(next, target, fused.inputs); });
  fused.nodes.insert(fused.nodes.end(), followers.begin(), followers.end());
  fused.output = epilogue.result();

  const int64_t columns = weights->rows;
  const int64_t rows = node.output().count() / columns;
  const CompactProduct product(*weights, rows, target);
  auto run = [product, epilogue = std::move(epilogue), bias_slot, rows,
              columns](const Invocation& call) {
    const auto block_of = [&](Range some_rows, Range some_columns) {
      const int64_t first = some_rows.begin * columns + some_columns.begin;
      return ResultBlock{call.output() + first * float_bytes, columns * float_bytes, some_rows,
                         some_columns};
    };
    const auto finish = [&](Range some_rows, Range some_columns) {
      epilogue.apply(block_of(some_rows, some_columns), call);
    };
    TileEpilogue y = float_output(call.output<float>(), columns);
    y.bias = bias_slot < 0 ? nullptr : call.input(bias_slot);
    epilogue.prepare(y, block_of({0, rows}, {0, columns}), call);
    product.multiply({call.input<float>(0), rows, y, finish}, call.scratch, &call.threads);
  };
  fused.workload = workload_of(std::move(run), {scratch_of(product.scratch_bytes(target.threads))});
  return fused;
}

std::optional<Fused> fuse_compact_lookup(const Node& node, const Neighbours& /*neighbours*/,
                                         const Target& target) {
  const auto* gather = node.op.as<op::Gather>();
  if (gather == nullptr || gather->axis != 0 || !node.input(0).constant()) {
    return std::nullopt;
  }
  const Value indices = node.input(1);
  const std::optional<CompactWeights> table =
      worthwhile_compact_form(node.input(0).constant(), false, target);
  if (!table || (indices.dtype() != DataType::int32 && indices.dtype() != DataType::int64)) {
    return std::nullopt;
  }
  return Fused{
      {&node}, {indices}, node.output(), std::make_shared<CompactLookup>(*table, indices, target)};
}

std::optional<size_t> compact_weight_bytes(const Node& node, const Target& target) {
  const std::optional<CompactWeights> weights = compact_factor(node, target);
  return weights ? std::optional<size_t>(node.input(1).count() * weights->bits / 8) : std::nullopt;
}

}  // namespace ulna::cpu
