// Reads encodings off Quantize and Dequantize nodes.

#include "passes/quantization/quantized.hpp"

#include <cmath>

#include "ops/checks.hpp"
#include "ops/gather.hpp"
#include "ops/quantize.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {

std::optional<Encoding> encoding_of(const Node& node) {
  const DataType dtype = node.input(2).dtype();
  const std::optional<double> scale = constant_scalar(node.input(1));
  const std::optional<double> zero = constant_scalar(node.input(2));
  if (!scale || !zero || !op::is_quantized(dtype)) {
    return std::nullopt;
  }
  // Within these bounds no real value, and no ratio of scales, leaves the range of float32.
  constexpr double smallest_scale = 1e-15;
  constexpr double largest_scale = 1e7;
  if (!(*scale >= smallest_scale && *scale <= largest_scale)) {
    return std::nullopt;
  }
  return Encoding{dtype, static_cast<float>(*scale), static_cast<int32_t>(*zero)};
}

std::optional<Quantized> as_quantized(Value value) {
  if (produced_by<op::Dequantize>(value) == nullptr) {
    return std::nullopt;
  }
  const std::optional<Encoding> encoding = encoding_of(*value.producer());
  if (!encoding) {
    return std::nullopt;
  }
  return Quantized{*encoding, value.producer()->input(0)};
}

WantedEncoding::WantedEncoding(const Encoding& encoding)
    : scale(encoding.scale),
      output{encoding.dtype, encoding.zero, static_cast<int32_t>(lowest(encoding.dtype)),
             static_cast<int32_t>(highest(encoding.dtype))} {}

int32_t WantedEncoding::operator()(float real) const {
  return output(std::isnan(real) ? 0 : real / scale);
}

WantedEncoding WantedEncoding::before_clamp(float low, float high) const {
  WantedEncoding narrowed = *this;
  narrowed.output.min = (*this)(low);
  narrowed.output.max = (*this)(high);
  return narrowed;
}

bool WantedEncoding::is(const Encoding& encoding) const {
  return scale == encoding.scale && output == WantedEncoding(encoding).output;
}

bool selects_elements(const Node& node) {
  if (const auto* pool = node.op.as<op::Pool>()) {
    return pool->kind == op::PoolKind::max && always_meets_input(pool->window);
  }
  if (const auto* reduce = node.op.as<op::Reduce>()) {
    return (reduce->kind == op::ReduceKind::min || reduce->kind == op::ReduceKind::max) &&
           node.input(0).count() > 0;
  }
  if (const auto* pad = node.op.as<op::Pad>()) {
    return pad->mode != op::PadMode::constant;
  }
  return is_any<op::Reshape, op::StridedCopy, op::Gather, op::GatherNd>(node.op);
}

Value folded(Value value) {
  return value.constant() ? value : apply_to(*value.producer(), value.producer()->input(0));
}

}  // namespace ulna
