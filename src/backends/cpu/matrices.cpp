#include "backends/cpu/matrices.hpp"

#include "ops/movement.hpp"

namespace ulna::cpu {

int64_t Matrices::offset_of(int64_t index, const Shape& batch) const {
  int64_t position = offset;
  for (int axis = batch.rank() - 1; axis >= 0; --axis) {
    position += index % batch[axis] * strides[axis];
    index /= batch[axis];
  }
  return position;
}

Matrices read_matrices(Value operand, int batch_rank, Contiguous contiguous,
                       const Neighbours& neighbours, Fused& fused) {
  Matrices matrices{static_cast<int>(fused.inputs.size()), 0, strides_of(operand.shape())};
  Value source = operand;
  const Node* producer = neighbours.private_producer(operand);
  if (const auto* copy = producer != nullptr ? producer->op.as<op::StridedCopy>() : nullptr) {
    const Shape& shape = producer->input(0).shape();
    const Matrices through{matrices.slot, copy->source_offset(shape), copy->source_strides(shape)};
    if (through.column_stride() == 1 ||
        (contiguous == Contiguous::rows_or_columns && through.row_stride() == 1)) {
      matrices = through;
      source = producer->input(0);
      fused.nodes.push_back(producer);
    }
  }
  fused.inputs.push_back(source);
  for (int axis = 0; axis < operand.rank() - 2; ++axis) {
    matrices.strides[axis] *= operand.dim(axis) == 1 ? 0 : 1;
  }
  matrices.strides = concatenate(filled(batch_rank + 2 - operand.rank(), 0), matrices.strides);
  return matrices;
}

Matrices write_matrices(Value result, const Neighbours& neighbours, Fused& fused) {
  fused.output = result;
  const Node* reader = neighbours.sole_transpose(result);
  const auto* copy = reader != nullptr ? reader->op.as<op::StridedCopy>() : nullptr;
  if (copy == nullptr || last(copy->axes) != result.rank() - 1) {
    return {.strides = strides_of(result.shape())};
  }
  fused.nodes.push_back(reader);
  fused.output = reader->output();
  return {.strides = permute(strides_of(copy->shape), inverse_permutation(copy->axes))};
}

}  // namespace ulna::cpu
