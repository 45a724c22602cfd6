#include <algorithm>
#include <cmath>

#include "backends/opencl/elementwise.hpp"
#include "backends/opencl/job_builder.hpp"
#include "base/elements.hpp"
#include "builder/builder.hpp"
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

bool is_beyond_halves(Value value) {
  const double size = std::abs(constant_scalar(value).value_or(0));
  return size > largest_half && std::isfinite(size);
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
  if (node->op.as<op::Select>()) {
    return std::ranges::any_of(node->inputs, is_beyond_halves);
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

/// The ids of the values that reach a softmax, or attention's bias, through elementwise nodes and
/// copies alone.
std::unordered_set<int> sources_of_scores(std::span<const Node* const> nodes) {
  std::unordered_set<int> sources;
  const auto add = [&](Value value) {
    if (value) {
      sources.insert(value.id());
    }
  };
  for (size_t i = nodes.size(); i-- > 0;) {
    const Node* node = nodes[i];
    const Op& op = node->op;
    if (op.as<op::Softmax>()) {
      add(node->input(0));
    } else if (op::as_bounded_attention(op)) {
      add(node->input(op::Attention::bias_slot));
    } else if ((is_elementwise(*node) || op.as<op::StridedCopy>() || op.as<op::Concat>()) &&
               sources.contains(node->output().id())) {
      std::ranges::for_each(node->inputs, add);
    }
  }
  return sources;
}

bool may_apply_a_mask(const Op& op) {
  const auto* binary = op.as<op::Binary>();
  return op.as<op::Select>() || (binary != nullptr && binary->kind != op::BinaryKind::multiply &&
                                 binary->kind != op::BinaryKind::divide);
}

}  // namespace

/// What a softmax or a TopK reads needs its precision, and a divisor the epsilon that keeps it from
/// zero. Scores need their range once they are masked: as halves, a row that is all the lowest
/// float would be all minus infinity, and its softmax NaN.
void JobBuilder::find_delicate_values(std::span<const Node* const> nodes) {
  const std::unordered_set<int> sources = sources_of_scores(nodes);
  const auto is_masked = [&](Value value) { return value && delicate_.contains(value.id()); };
  for (const Node* node : nodes) {
    if (sources.contains(node->outputs[0].id()) &&
        (may_apply_a_mask(node->op) || std::ranges::any_of(node->inputs, is_masked))) {
      delicate_.insert(node->outputs[0].id());
    }
  }
  for (const Node* node : nodes) {
    const auto* binary = node->op.as<op::Binary>();
    if (node->op.as<op::Softmax>() || node->op.as<op::TopK>()) {
      delicate_.insert(node->input(0).id());
    } else if (binary != nullptr && binary->kind == op::BinaryKind::divide) {
      delicate_.insert(node->input(1).id());
    }
  }
}

bool JobBuilder::may_be_halves(Value value) const {
  return target_.precision == Precision::fp16 && value.dtype() == DataType::float32 &&
         !outputs_.contains(value.id()) && !delicate_.contains(value.id());
}

/// Halves begin at the layers that move the most bytes, and go on through those that follow. Masks,
/// positions and other side computations stay in float32, as do delicate values and a part's
/// outputs.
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
