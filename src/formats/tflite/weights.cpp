#include "formats/tflite/weights.hpp"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.hpp"
#include "base/source_file.hpp"
#include "builder/builder.hpp"
#include "ops/dequantize_blocks.hpp"

namespace ulna::tflite {
namespace {

Constant unpacked(const TensorType& type, const SharedBytes& bytes, int bits) {
  const auto needed = static_cast<size_t>(ceil_div(type.shape.count(), 8 / bits));
  require(bytes.size == needed, "{}-bit weights {} need {} bytes, but have {}", bits, type.shape,
          needed, bytes.size);
  const Constant packed =
      Constant::stored({DataType::uint8, {static_cast<int64_t>(needed)}}, bytes);
  return Constant::unpacked(type, packed, bits, bytes);
}

Constant dense(schema::TensorType stored_type, const TensorType& type, const SharedBytes& bytes) {
  switch (stored_type) {
    case schema::TensorType::INT2:
      return unpacked(type, bytes, 2);
    case schema::TensorType::INT4:
    case schema::TensorType::UINT4:
      return unpacked(type, bytes, 4);
    default:
      return Constant::stored(type, bytes);
  }
}

template <class List>
std::vector<int64_t> widen(const void* list) {
  const auto items = span_of(static_cast<const List*>(list)->values());
  return {items.begin(), items.end()};
}

std::vector<int64_t> sparse_list(schema::SparseIndexVector kind, const void* list) {
  require(list != nullptr, "a sparse dimension lacks its segments or indices");
  switch (kind) {
    case schema::SparseIndexVector::Int32Vector:
      return widen<schema::Int32Vector>(list);
    case schema::SparseIndexVector::Uint16Vector:
      return widen<schema::Uint16Vector>(list);
    case schema::SparseIndexVector::Uint8Vector:
      return widen<schema::Uint8Vector>(list);
    default:
      unsupported("sparse indices of kind {} are not supported", static_cast<int>(kind));
  }
}

/// The dense tensor with some axes cut into blocks: its own axes, then one inside each block.
struct Blocked {
  Dims sizes;
  Dims strides;
};

Blocked cut_into_blocks(const Shape& shape, const schema::SparsityParameters& sparsity) {
  const Dims order = dims_of(sparsity.traversal_order());
  const Dims block_axes = dims_of(sparsity.block_map());
  require(order.rank() == shape.rank() + block_axes.rank() && is_permutation(order),
          "the sparse order {} does not fit rank {} with blocks on axes {}", order, shape.rank(),
          block_axes);
  Blocked blocked{shape, strides_of(shape)};
  for (const int64_t block_axis : block_axes) {
    const int axis = normalize_axis(block_axis, shape.rank());
    const int64_t level = inverse_permutation(order)[blocked.sizes.rank()];
    const int64_t size = table_at(sparsity.dim_metadata(), level, "sparse level").dense_size();
    require(size > 0 && blocked.sizes[axis] % size == 0,
            "sparse blocks of {} do not divide axis {} of {}", size, axis, shape);
    blocked.sizes.push_back(size);
    blocked.strides.push_back(blocked.strides[axis]);
    blocked.sizes[axis] /= size;
    blocked.strides[axis] *= size;
  }
  return {permute(blocked.sizes, order), permute(blocked.strides, order)};
}

/// Takes each offset one level down, to those of its `size` children that the level stores.
/// `most` bounds them, so that a small file cannot ask for a huge list.
std::vector<int64_t> descend(const std::vector<int64_t>& parents,
                             const schema::DimensionMetadata& level, int64_t size, int64_t stride,
                             size_t most) {
  std::vector<int64_t> children;
  if (level.format() == schema::DimensionType::DENSE) {
    require(parents.size() * size <= most, "the sparse layout has more entries than the file");
    for (const int64_t parent : parents) {
      for (int64_t index = 0; index < size; ++index) {
        children.push_back(parent + index * stride);
      }
    }
    return children;
  }
  const auto segments = sparse_list(level.array_segments_type(), level.array_segments());
  const auto indices = sparse_list(level.array_indices_type(), level.array_indices());
  require(segments.size() == parents.size() + 1 && std::is_sorted(segments.begin(), segments.end()),
          "a sparse level needs {} segment bounds in rising order, and has {}", parents.size() + 1,
          segments.size());
  for (size_t parent = 0; parent < parents.size(); ++parent) {
    for (int64_t entry = segments[parent]; entry < segments[parent + 1]; ++entry) {
      const int64_t index = indices[checked_index(entry, indices.size(), "sparse entry")];
      children.push_back(parents[parent] + checked_index(index, size, "sparse index") * stride);
    }
  }
  return children;
}

/// Where in the dense tensor each stored value belongs.
std::vector<int64_t> sparse_offsets(const Shape& shape, const schema::SparsityParameters& sparsity,
                                    const SharedBytes& bytes) {
  // A dense level has no more entries than there are values, or segments in a level below it.
  constexpr size_t most_segments = size_t{1} << 22;
  const size_t most = std::max(bytes.size * 4, most_segments);
  const Blocked blocked = cut_into_blocks(shape, sparsity);
  std::vector<int64_t> offsets{0};
  for (int level = 0; level < blocked.sizes.rank(); ++level) {
    offsets = descend(offsets, table_at(sparsity.dim_metadata(), level, "sparse level"),
                      blocked.sizes[level], blocked.strides[level], most);
  }
  return offsets;
}

Constant densified(const schema::Tensor& tensor, const TensorType& type, const SharedBytes& bytes) {
  const schema::SparsityParameters* sparsity = tensor.sparsity();
  const auto count = static_cast<int64_t>(sparse_offsets(type.shape, *sparsity, bytes).size());
  const Constant values = dense(tensor.type(), {type.dtype, {count}}, bytes);
  const Hash layout = bytes.file != nullptr ? bytes.file->key_of(sparsity)
                                            : Hash().add(reinterpret_cast<uintptr_t>(sparsity));
  return Constant::decoded(type, bytes, layout, [=](const MutableTensorView& result) {
    const ConstantData stored = values.read();
    const size_t width = size_of(type.dtype);
    auto* elements = static_cast<std::byte*>(result.data);
    std::memset(elements, 0, type.byte_size());
    const auto* next = stored.as<std::byte>();
    for (const int64_t offset : sparse_offsets(type.shape, *sparsity, bytes)) {
      std::memcpy(elements + offset * width, next, width);
      next += width;
    }
  });
}

}  // namespace

Constant read_weights(const schema::Tensor& tensor, const TensorType& type,
                      const SharedBytes& bytes) {
  return tensor.sparsity() != nullptr ? densified(tensor, type, bytes)
                                      : dense(tensor.type(), type, bytes);
}

Constant scaled_by_blocks(const Constant& values, const Constant& scales,
                          const Constant& zero_points, int64_t block_size) {
  require(static_cast<bool>(values), "weights in blocks must be constant");
  // The builder only writes the recipe down, and checks the shapes as it does.
  Graph graph;
  const Value x = graph.add_constant(values);
  require(block_size > 0 && x.dim(-1) % block_size == 0,
          "blocks of {} do not divide the rows of {}", block_size, x.shape());
  const Value rows = reshape(x, {-1, x.dim(-1)});
  const auto per_block = [&](const Constant& parameters) {
    return reshape(cast(graph.add_constant(parameters), DataType::float32),
                   {rows.dim(0), rows.dim(1) / block_size});
  };
  // LiteRT rounds the input of such a layer to 8 bits.
  const op::DequantizeBlocks blocks{
      .depth = rows.dim(1), .block = block_size, .allows_rounded_input = true};
  const Value real =
      apply(blocks, {rows, per_block(scales), zero_points ? per_block(zero_points) : Value()});
  return reshape(real, x.shape()).constant();
}

}  // namespace ulna::tflite
