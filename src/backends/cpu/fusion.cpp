#include "backends/cpu/fusion.hpp"

#include <utility>

#include "backends/cpu/halves/half_form.hpp"
#include "backends/cpu/products/product.hpp"
#include "base/hash_table.hpp"
#include "base/meter.hpp"
#include "ops/movement.hpp"

namespace ulna::cpu {
namespace {

constexpr decltype(&fuse_products) fusions[] = {
    fuse_compact_product, fuse_compact_lookup, fuse_products, fuse_attention,
    fuse_matmul,          fuse_lookup,         fuse_recurrent};

SubgraphAnswer::Substitution as_substitution(Fused fused) {
  Values outputs = std::move(fused.more_outputs);
  outputs.insert(outputs.begin(), fused.output);
  op::PreCompiled compiled{types_of(fused.inputs), types_of(outputs), std::move(fused.workload)};
  return {std::move(fused.nodes), std::move(fused.inputs), std::move(outputs), std::move(compiled)};
}

/// Packing pads and widens weights, so they take at least this much.
size_t gemm_weight_bytes(const Subgraph& subgraph, const Target& target) {
  HashTable<bool> is_counted;
  size_t bytes = 0;
  for (const Node* node : subgraph.nodes) {
    const std::optional<Product> product = product_of(*node);
    if (product && !product->geometry.is_depthwise() &&
        !std::exchange(is_counted[product->weights.key()], true)) {
      const size_t plain =
          product->weights.type().byte_size() / (target.precision == Precision::fp32 ? 1 : 2);
      bytes += compact_weight_bytes(*node, target).value_or(plain);
    }
  }
  return bytes;
}

}  // namespace

SubgraphAnswer fuse(const Subgraph& subgraph, const Target& target) {
  if (!target.weights.has_packed()) {
    target.weights.expect_packed(gemm_weight_bytes(subgraph, target));
  }
  Neighbours neighbours(subgraph);
  std::vector<Fused> parts;
  for (const Node* node : subgraph.nodes) {
    Meter::checkpoint();
    for (const auto fusion : fusions) {
      if (!neighbours.is_free(node)) {
        break;
      }
      if (std::optional<Fused> fused = fusion(*node, neighbours, target)) {
        neighbours.take(fused->nodes);
        parts.push_back(*std::move(fused));
      }
    }
  }
  const bool has_halves = builds_halves && target.precision == Precision::fp16;
  const std::vector<bool> in_halves =
      has_halves ? hold_in_halves(subgraph, neighbours, parts, target) : std::vector<bool>();
  // Backwards, so that a Concat comes before those inside it.
  for (auto node = subgraph.nodes.rbegin(); node != subgraph.nodes.rend(); ++node) {
    if ((*node)->op.as<op::Concat>() != nullptr && neighbours.is_free(*node)) {
      const Value result = (*node)->output();
      const bool is_half = has_halves && in_halves[result.id()];
      Fused fused =
          fuse_concat(**node, is_half ? DataType::float16 : result.dtype(), neighbours, parts);
      neighbours.take(fused.nodes);
      parts.push_back(std::move(fused));
    }
  }
  if (has_halves) {
    move_halves(subgraph, in_halves, neighbours, parts, target);
  }

  SubgraphAnswer answer;
  answer.substitutions.reserve(parts.size());
  for (Fused& part : parts) {
    answer.substitutions.push_back(as_substitution(std::move(part)));
  }
  for (const Node* node : subgraph.nodes) {
    if (neighbours.is_free(node)) {
      answer.untouched.push_back(node);
    }
  }
  return answer;
}

}  // namespace ulna::cpu
