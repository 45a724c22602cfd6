#include "ops/nonzero.hpp"

#include <algorithm>

#include "base/elements.hpp"

namespace ulna::op {

OutputTypes NonZero::infer(InputTypes in) const {
  const Shape& x = in[0].shape;
  return {{DataType::int64, {x.count(), x.rank()}}, {DataType::int64, {}}};
}

void NonZero::evaluate(Inputs in, Outputs out) const {
  const Shape& x = in[0].shape;
  const Dims strides = strides_of(x);
  auto* coordinates = static_cast<int64_t*>(out[0].data);
  std::fill_n(coordinates, out[0].shape.count(), 0);
  int64_t found = 0;
  for (int64_t i = 0, count = x.count(); i < count; ++i) {
    if (real_at(in[0], i) != 0) {
      for (int axis = 0; axis < x.rank(); ++axis) {
        coordinates[found * x.rank() + axis] = i / strides[axis] % x[axis];
      }
      ++found;
    }
  }
  set_integer(out[1], 0, found);
}

}  // namespace ulna::op
