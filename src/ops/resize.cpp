#include "ops/resize.hpp"

#include "base/elements.hpp"
#include "base/walk.hpp"
#include "ops/checks.hpp"

namespace ulna::op {

Shape resized_shape(const Shape& x, int axis, const TensorType& indices,
                    const TensorType& weights) {
  require_axis(axis, x);
  require_rank(indices, 2, "the index table");
  require_dtype(indices, DataType::int32, "the index table");
  require_type(weights, {DataType::float32, indices.shape}, "the weight table");
  Shape shape = x;
  shape[axis] = indices.shape[0];
  return shape;
}

OutputTypes Resize::infer(InputTypes in) const {
  require_float(in[0], "the input");
  return {{in[0].dtype, resized_shape(in[0].shape, axis, in[1], in[2])}};
}

void Resize::evaluate(Inputs in, Outputs out) const {
  const Lanes from(in[0].shape, axis);
  const Lanes to(out[0].shape, axis);
  const std::vector<int64_t> indices = integers_of(in[1]);
  const std::vector<double> weights = reals_of(in[2]);
  const int64_t taps = in[1].shape[1];
  for (int64_t lane = 0; lane < to.count(); ++lane) {
    for (int64_t i = 0; i < to.size; ++i) {
      double sum = 0;
      for (int64_t t = i * taps; t < (i + 1) * taps; ++t) {
        sum += weights[t] * real_at(in[0], from.at(lane, checked_index(indices[t], from.size)));
      }
      set_real(out[0], to.at(lane, i), sum);
    }
  }
}

}  // namespace ulna::op
