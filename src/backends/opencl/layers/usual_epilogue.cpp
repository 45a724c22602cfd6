#include "backends/opencl/layers/usual_epilogue.hpp"

#include <cmath>

#include "ops/binary.hpp"
#include "ops/unary.hpp"

namespace ulna::opencl {
namespace {

/// A larger result would feel the few instructions that it does not need.
constexpr int64_t most_usual_results = int64_t{1} << 20;

struct UsualEnd {
  Value residual{};
  std::optional<op::Unary> clamp{};
};

std::optional<UsualEnd> usual_end_of(const Chain& chain) {
  UsualEnd end;
  Value flowing = chain.anchor_output();
  for (const Node* node : chain.followers) {
    const auto* unary = node->op.as<op::Unary>();
    const auto* binary = node->op.as<op::Binary>();
    if (unary != nullptr && unary->kind == op::UnaryKind::clamp && !end.clamp &&
        unary->alpha <= unary->beta) {
      end.clamp = *unary;
    } else if (binary != nullptr && binary->kind == op::BinaryKind::add && !end.clamp &&
               !end.residual) {
      end.residual = node->input(node->input(0) == flowing ? 1 : 0);
      if (end.residual == flowing || end.residual.count() != flowing.count()) {
        return std::nullopt;
      }
    } else if (!node->op.as<op::Reshape>()) {
      return std::nullopt;
    }
    flowing = node->output();
  }
  return end;
}

}  // namespace

bool complete_as_usual(Epilogue& epilogue, Value bias, JobBuilder& builder) {
  const Chain& chain = builder.chain();
  const Value y = chain.anchor_output();
  const std::optional<UsualEnd> end = usual_end_of(chain);
  if (!end || !bias || y.dtype() != DataType::float32 || y.count() > most_usual_results) {
    return false;
  }
  const Operand biases = builder.operand(bias);
  // Where there is none, any tensor of the likely type will do: its start is read and ignored.
  Operand residual = biases;
  residual.storage =
      builder.target().precision == Precision::fp16 ? DataType::float16 : DataType::float32;
  epilogue.append_usual(biases, end->residual ? builder.operand(end->residual) : residual,
                        !!end->residual, end->clamp ? end->clamp->alpha : -INFINITY,
                        end->clamp ? end->clamp->beta : INFINITY);
  builder.store_result(epilogue);
  if (epilogue.stores_plainly() && builder.stores_any_twice()) {
    epilogue.join(epilogue.output(), {.start = 0, .run = 1, .stride = 1});
  }
  return true;
}

}  // namespace ulna::opencl
