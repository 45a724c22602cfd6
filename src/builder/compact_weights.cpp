#include "builder/compact_weights.hpp"

#include <algorithm>

#include "ops/quantize.hpp"

namespace ulna {
namespace {

using Blocks = op::DequantizeBlocks;

template <class T>
const T* made_by(const Constant& constant) {
  return constant && constant.op() != nullptr ? constant.op()->as<T>() : nullptr;
}

bool is_moved(const Constant& constant) {
  return made_by<op::Reshape>(constant) != nullptr || made_by<op::StridedCopy>(constant) != nullptr;
}

Constant operand_of(const Constant& recipe, size_t index) {
  return index < recipe.operands().size() ? recipe.operands()[index] : Constant();
}

/// The same bytes, under the shape that they came in.
Constant before_reshapes(const Constant& constant) {
  return made_by<op::Reshape>(constant) != nullptr ? before_reshapes(operand_of(constant, 0))
                                                   : constant;
}

int bits_needed(const Constant& bytes) {
  if (is_moved(bytes)) {
    return bits_needed(operand_of(bytes, 0));
  }
  return bytes.unpacked_bits() != 0 ? bytes.unpacked_bits() : 8;
}

CompactWeights in_blocks(const Constant& recipe) {
  const Blocks& blocks = *made_by<Blocks>(recipe);
  const Constant levels = operand_of(recipe, Blocks::levels);
  return {.storage = CompactWeights::Storage::levels,
          .rows = recipe.type().shape[0],
          .blocks = blocks,
          .elements = before_reshapes(levels),
          .scales = before_reshapes(operand_of(recipe, Blocks::scales)),
          .zero_points = before_reshapes(operand_of(recipe, Blocks::zero_points)),
          .table = operand_of(recipe, Blocks::table),
          .bits = blocks.bits == 8 ? bits_needed(levels) : blocks.bits};
}

/// A Dequantize whose parameters are the same all along the depth, as a DequantizeBlocks.
Constant from_channels(const Constant& recipe, bool transposed) {
  Graph graph;
  const auto operand = [&](size_t index) { return graph.add_constant(operand_of(recipe, index)); };
  const Value levels = transposed ? transpose(operand(0), {1, 0}) : operand(0);
  const Value scale = operand(1);
  const bool is_by_row = scale.count() == 1 || scale.dim(-1) == (transposed ? scale.count() : 1);
  return is_by_row && is_8_bit(levels.dtype())
             ? dequantize_rows(levels, scale, operand(2), false).constant()
             : Constant();
}

/// A Concat of the rows of several DequantizeBlocks, as one. The gates of a cell come so.
Constant from_parts(const Constant& recipe) {
  const Constant& first = recipe.operands()[0];
  const auto is_alike = [&](const Constant& part) {
    const auto same_kind = [](const Constant& a, const Constant& b) {
      return a && b && a.type().dtype == b.type().dtype && a.type().shape[1] == b.type().shape[1];
    };
    return made_by<Blocks>(part) != nullptr && part.op()->hash() == first.op()->hash() &&
           !operand_of(part, Blocks::table) &&
           std::ranges::equal(part.operands(), first.operands(), same_kind);
  };
  if (!std::ranges::all_of(recipe.operands(), is_alike)) {
    return {};
  }
  Graph graph;
  Values operands;
  for (size_t index = 0; index < first.operands().size(); ++index) {
    Values parts;
    for (const Constant& part : recipe.operands()) {
      parts.push_back(graph.add_constant(operand_of(part, index)));
    }
    operands.push_back(concat(parts, 0));
  }
  return ulna::apply(*first.op(), std::move(operands)).constant();
}

/// A recipe that ends in DequantizeBlocks and gives this matrix, or its transpose.
Constant as_blocks(const Constant& matrix, bool transposed) {
  const Constant source = operand_of(matrix, 0);
  if (matrix.op() == nullptr || matrix.type().shape.rank() != 2) {
    return {};
  }
  // As in `widen_float16`, what is computed as float16 need not be rounded to it.
  if (made_by<op::Cast>(matrix) != nullptr && matrix.type().dtype == DataType::float32) {
    return as_blocks(source, transposed);
  }
  if (const auto* copy = made_by<op::StridedCopy>(matrix)) {
    const bool turns = copy->is_transpose(source.type().shape) && copy->axes[0] == 1;
    return turns ? as_blocks(source, !transposed) : Constant();
  }
  if (made_by<op::Dequantize>(matrix) != nullptr) {
    return from_channels(matrix, transposed);
  }
  if (const auto* join = made_by<op::Concat>(matrix)) {
    return join->axis == 0 && !transposed ? from_parts(matrix) : Constant();
  }
  return made_by<Blocks>(matrix) != nullptr && !transposed ? matrix : Constant();
}

/// The 16-bit floats that a constant is widened from, in its order.
Constant as_16_bits(const Constant& wide) {
  if (made_by<op::Cast>(wide) != nullptr) {
    const Constant source = operand_of(wide, 0);
    return is_float(source.type().dtype) && size_of(source.type().dtype) == 2 ? source : Constant();
  }
  const Constant source = is_moved(wide) ? as_16_bits(operand_of(wide, 0)) : Constant();
  return source ? source.derived(*wide.op(), {source.type().dtype, wide.type().shape}) : source;
}

/// The result of DequantizeBlocks that a constant is moved or cast from, if there is one.
Constant blocks_under(const Constant& constant) {
  if (is_moved(constant) || made_by<op::Cast>(constant) != nullptr) {
    return blocks_under(operand_of(constant, 0));
  }
  return made_by<Blocks>(constant) != nullptr ? constant : Constant();
}

}  // namespace

Value dequantize_rows(Value levels, Value scale, Value zero_point, bool allows_rounded_input) {
  const auto by_row = [&](Value parameter) {
    return broadcast_to(reshape(parameter, {-1, 1}), {levels.dim(0), 1});
  };
  const Blocks blocks{
      .depth = levels.dim(1), .block = levels.dim(1), .allows_rounded_input = allows_rounded_input};
  return apply(blocks, {levels, by_row(scale), by_row(zero_point)});
}

Hash CompactWeights::key() const {
  op::DequantizeBlocks format = blocks;
  format.allows_rounded_input = false;
  Hash key = Op(format).hash().add(rows).add(static_cast<int>(storage)).add(is_transposed ? 1 : 0);
  for (const Constant* part : {&elements, &scales, &zero_points, &table}) {
    key.add(*part ? part->key() : Hash());
  }
  return key;
}

std::optional<CompactWeights> compact_form(const Constant& matrix, bool transposed) {
  const Shape& shape = matrix.type().shape;
  if (matrix.op() == nullptr || matrix.type().dtype != DataType::float32 || shape.rank() != 2) {
    return std::nullopt;
  }
  if (const Constant recipe = as_blocks(matrix, transposed)) {
    return in_blocks(recipe);
  }
  Constant elements = as_16_bits(matrix);
  if (!elements) {
    return std::nullopt;
  }
  if (transposed) {
    Graph graph;
    elements = transpose(graph.add_constant(elements), {1, 0}).constant();
  }
  const int64_t depth = elements.type().shape[1];
  using enum CompactWeights::Storage;
  return CompactWeights{.storage = elements.type().dtype == DataType::float16 ? float16 : bfloat16,
                        .rows = elements.type().shape[0],
                        .blocks = {.depth = depth, .block = depth},
                        .elements = elements};
}

bool is_stored_in_blocks(const Constant& weights) {
  return static_cast<bool>(blocks_under(weights));
}

size_t least_held_bytes(const Constant& constant) {
  const Constant recipe = blocks_under(constant);
  return recipe ? constant.type().shape.count() * in_blocks(recipe).bits / 8
                : constant.type().byte_size();
}

}  // namespace ulna
