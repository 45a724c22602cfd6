#include "ops/normalize.hpp"

#include "base/walk.hpp"
#include "ops/checks.hpp"
#include "ops/domain.hpp"
#include "ops/products.hpp"

namespace ulna::op {
namespace {

std::vector<double> read_lane(const TensorView& x, const Lanes& lanes, int64_t lane) {
  std::vector<double> values(lanes.size);
  for (int64_t i = 0; i < lanes.size; ++i) {
    values[i] = real_at(x, lanes.at(lane, i));
  }
  return values;
}

}  // namespace

OutputTypes Softmax::infer(InputTypes in) const {
  require_float(in[0], "the input");
  require_axis(axis, in[0].shape);
  return {in[0]};
}

void Softmax::evaluate(Inputs in, Outputs out) const {
  const Lanes lanes(in[0].shape, axis);
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    const std::vector<double> x = read_lane(in[0], lanes, lane);
    double highest = -HUGE_VAL;
    for (const double value : x) {
      highest = larger(highest, value);
    }
    double total = 0;
    for (const double value : x) {
      total += std::exp(value - highest);
    }
    for (int64_t i = 0; i < lanes.size; ++i) {
      const double shifted = x[i] - highest;
      set_real(out[0], lanes.at(lane, i),
               logarithm ? shifted - std::log(total) : std::exp(shifted) / total);
    }
  }
}

OutputTypes Normalize::infer(InputTypes in) const {
  require_float(in[0], "the input");
  require_axis(axis, in[0].shape);
  require_per_channel(in, 1, in[0].dtype, in[0].shape, "the scale");
  require_per_channel(in, 2, in[0].dtype, in[0].shape, "the bias");
  return {in[0]};
}

void Normalize::evaluate(Inputs in, Outputs out) const {
  const Lanes lanes(in[0].shape, axis);
  const auto size = static_cast<double>(lanes.size);
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    const std::vector<double> x = read_lane(in[0], lanes, lane);
    double sum = 0;
    for (const double value : x) {
      sum += value;
    }
    const double mean = centred ? sum / size : 0;
    double squares = 0;
    for (const double value : x) {
      squares += (value - mean) * (value - mean);
    }
    const double deviation = std::sqrt(squares / size + epsilon);
    for (int64_t i = 0; i < lanes.size; ++i) {
      const int64_t index = lanes.at(lane, i);
      const int64_t channel = index % last(in[0].shape);
      const double scale = in.has(1) ? real_at(in[1], channel) : 1;
      const double bias = in.has(2) ? real_at(in[2], channel) : 0;
      set_real(out[0], index, (x[i] - mean) / deviation * scale + bias);
    }
  }
}

}  // namespace ulna::op
