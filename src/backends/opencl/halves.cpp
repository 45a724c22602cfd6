#include <algorithm>

#include "backends/opencl/job_builder.hpp"
#include "ops/attention.hpp"
#include "ops/binary.hpp"
#include "ops/conv.hpp"
#include "ops/gather.hpp"
#include "ops/matmul.hpp"
#include "ops/normalize.hpp"
#include "ops/reduce.hpp"
#include "ops/unary.hpp"

// Which tensors are stored as halves in fp16.

namespace ulna::opencl {
namespace {

bool starts_halves(const Op& op) {
  return op.as<op::Conv>() || op.as<op::ConvTranspose>() || op.as<op::MatMul>() ||
         op.as<op::Attention>() || op.as<op::BoundedAttention>() || op.as<op::Normalize>();
}

/// Whether the results can be far larger than the operands.
bool may_outgrow_halves(const Node* node) {
  if (const auto* reduce = node->op.as<op::Reduce>()) {
    return reduce->kind == op::ReduceKind::sum || reduce->kind == op::ReduceKind::product;
  }
  if (const auto* scatter = node->op.as<op::Scatter>()) {
    return scatter->kind == op::ScatterKind::add || scatter->kind == op::ScatterKind::multiply;
  }
  if (node->op.as<op::Scan>()) {
    return true;
  }
  if (const auto* unary = node->op.as<op::Unary>()) {
    return unary->kind == op::UnaryKind::exp || unary->kind == op::UnaryKind::reciprocal ||
           unary->kind == op::UnaryKind::rsqrt;
  }
  const auto* binary = node->op.as<op::Binary>();
  return binary != nullptr &&
         (binary->kind == op::BinaryKind::power ||
          (binary->kind == op::BinaryKind::multiply && node->input(0) == node->input(1)));
}

}  // namespace

bool JobBuilder::may_be_halves(Value value) const {
  return target_.precision == Precision::fp16 && value.dtype() == DataType::float32 &&
         !outputs_.contains(value.id()) && !scores_.contains(value.id());
}

/// Halves begin at the layers that move the most bytes, and go on through those that follow. Masks,
/// positions and other side computations stay in float32, and so do scores and a part's outputs.
bool JobBuilder::stores_halves(const Chain& chain) const {
  if (!may_be_halves(chain.output())) {
    return false;
  }
  const auto is_half = [&](Value value) {
    const auto found = value ? operands_.find(value.id()) : operands_.end();
    return found != operands_.end() && found->second.storage != value.dtype();
  };
  const auto reads_halves = [&](const Node* node) {
    return std::any_of(node->inputs.begin(), node->inputs.end(), is_half);
  };
  std::vector<const Node*> nodes = chain.followers;
  nodes.push_back(chain.anchor);
  return std::none_of(nodes.begin(), nodes.end(), may_outgrow_halves) &&
         (starts_halves(chain.anchor->op) || std::any_of(nodes.begin(), nodes.end(), reads_halves));
}

}  // namespace ulna::opencl
