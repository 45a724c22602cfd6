#include "ops/gather.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <vector>

#include "ops/checks.hpp"
#include "ops/domain.hpp"

namespace ulna::op {
namespace {

Shape from_axis(const Shape& shape, int axis) { return subrange(shape, axis, shape.rank()); }

void require_indices(const Shape& x, const TensorType& indices, int batch_dims) {
  require_integer(indices, "the index tensor");
  require(batch_dims >= 0 && batch_dims <= std::min(x.rank(), indices.shape.rank()) &&
              subrange(x, 0, batch_dims) == subrange(indices.shape, 0, batch_dims),
          "the input {} and the indices {} do not share {} batch axes", x, indices.shape,
          batch_dims);
}

/// The shape of what tuples of indices pick from x.
Shape picked_shape(const Shape& x, const TensorType& indices, int batch_dims) {
  require_indices(x, indices, batch_dims);
  const Shape& tuples = indices.shape;
  require(tuples.rank() > batch_dims && last(tuples) <= x.rank() - batch_dims,
          "the last axis of the indices {} must hold at most {} coordinates", tuples,
          x.rank() - batch_dims);
  return concatenate(subrange(tuples, 0, tuples.rank() - 1),
                     from_axis(x, batch_dims + static_cast<int>(last(tuples))));
}

/// Calls visit(tuple, offset, length) with the elements of x that each tuple of indices picks.
template <class Visitor>
void for_each_pick(const Shape& x, const TensorView& indices, int batch_dims,
                   const Visitor& visit) {
  const auto depth = static_cast<int>(last(indices.shape));
  const int64_t tuples = count_between(indices.shape, 0, indices.shape.rank() - 1);
  const int64_t per_batch = count_between(indices.shape, batch_dims, indices.shape.rank() - 1);
  const int64_t length = from_axis(x, batch_dims + depth).count();
  for (int64_t tuple = 0; tuple < tuples; ++tuple) {
    int64_t block = tuple / per_batch;
    for (int k = 0; k < depth; ++k) {
      const int64_t size = x[batch_dims + k];
      block = block * size + checked_index(integer_at(indices, tuple * depth + k), size);
    }
    visit(tuple, block * length, length);
  }
}

void copy_elements(const TensorView& source, int64_t from, const MutableTensorView& target,
                   int64_t to, int64_t count) {
  const size_t size = size_of(source.dtype);
  if (count > 0) {
    std::memcpy(static_cast<std::byte*>(target.data) + to * size,
                static_cast<const std::byte*>(source.data) + from * size, count * size);
  }
}

/// Scatters float updates onto y. Each sum stays in float64 until its last term is in.
void add_unrounded(const TensorView& indices, const TensorView& updates,
                   const MutableTensorView& y) {
  // By the offset of their pick, since there may be few of them in a large tensor.
  std::unordered_map<int64_t, int64_t> starts;
  std::vector<double> sums;
  int64_t pick_length = 0;
  for_each_pick(y.shape, indices, 0, [&](int64_t tuple, int64_t offset, int64_t length) {
    const auto [entry, is_new] = starts.try_emplace(offset, std::ssize(sums));
    for (int64_t i = 0; i < length; ++i) {
      if (is_new) {
        sums.push_back(real_at(y, offset + i));
      }
      sums[entry->second + i] += real_at(updates, tuple * length + i);
    }
    pick_length = length;
  });
  for (const auto& [offset, start] : starts) {
    for (int64_t i = 0; i < pick_length; ++i) {
      set_real(y, offset + i, sums[start + i]);
    }
  }
}

template <class T>
T combine(ScatterKind kind, T old, T update) {
  switch (kind) {
    case ScatterKind::add:
      return plus(old, update);
    case ScatterKind::multiply:
      return times(old, update);
    case ScatterKind::min:
      return smaller(old, update);
    case ScatterKind::max:
      return larger(old, update);
    case ScatterKind::replace:
      break;
  }
  return update;
}

}  // namespace

OutputTypes Gather::infer(InputTypes in) const {
  const Shape& x = in[0].shape;
  require_axis(axis, x);
  require_indices(x, in[1], batch_dims);
  require(batch_dims <= axis, "axis {} is one of the {} batch axes", axis, batch_dims);
  const Shape front = concatenate(subrange(x, 0, axis), from_axis(in[1].shape, batch_dims));
  return {{in[0].dtype, concatenate(front, from_axis(x, axis + 1))}};
}

void Gather::evaluate(Inputs in, Outputs out) const {
  const Shape& x = in[0].shape;
  const int64_t blocks = count_between(x, 0, axis);
  const int64_t blocks_per_batch = count_between(x, batch_dims, axis);
  const int64_t picks = from_axis(in[1].shape, batch_dims).count();
  const int64_t inner = from_axis(x, axis + 1).count();
  for (int64_t block = 0; block < blocks; ++block) {
    for (int64_t i = 0; i < picks; ++i) {
      const int64_t index = integer_at(in[1], block / blocks_per_batch * picks + i);
      copy_elements(in[0], (block * x[axis] + checked_index(index, x[axis])) * inner, out[0],
                    (block * picks + i) * inner, inner);
    }
  }
}

OutputTypes GatherNd::infer(InputTypes in) const {
  return {{in[0].dtype, picked_shape(in[0].shape, in[1], batch_dims)}};
}

void GatherNd::evaluate(Inputs in, Outputs out) const {
  for_each_pick(in[0].shape, in[1], batch_dims, [&](int64_t tuple, int64_t offset, int64_t length) {
    copy_elements(in[0], offset, out[0], tuple * length, length);
  });
}

std::string_view to_string(ScatterKind value) {
  constexpr std::string_view names[] = {"replace", "add", "multiply", "min", "max"};
  return names[static_cast<size_t>(value)];
}

OutputTypes Scatter::infer(InputTypes in) const {
  require_type(in[2], {in[0].dtype, picked_shape(in[0].shape, in[1], 0)}, "the update tensor");
  return {in[0]};
}

void Scatter::evaluate(Inputs in, Outputs out) const {
  const TensorView y = out[0];
  copy_elements(in[0], 0, out[0], 0, y.shape.count());
  if (in[2].shape.count() == 0) {
    return;
  }
  if (kind == ScatterKind::add && is_float(y.dtype)) {
    return add_unrounded(in[1], in[2], out[0]);
  }
  in_domain(y.dtype, [&]<class T>(T) {
    for_each_pick(y.shape, in[1], 0, [&](int64_t tuple, int64_t offset, int64_t length) {
      for (int64_t i = 0; i < length; ++i) {
        const T update = element<T>(in[2], tuple * length + i);
        set_element(out[0], offset + i, combine(kind, element<T>(y, offset + i), update));
      }
    });
  });
}

}  // namespace ulna::op
