#include "ops/random.hpp"

#include <cmath>
#include <numbers>
#include <random>

#include "base/elements.hpp"
#include "base/error.hpp"

namespace ulna::op {

std::string_view to_string(Distribution value) {
  return value == Distribution::uniform ? "uniform" : "normal";
}

OutputTypes Random::infer(InputTypes in) const {
  require(in[0] == TensorType{DataType::int64, {}}, "the key {} must be an int64 scalar", in[0]);
  return {{DataType::float32, shape}};
}

void Random::evaluate(Inputs in, Outputs out) const {
  // The standard fixes this engine's output, but not that of its distributions.
  std::mt19937_64 engine(integer_at(in[0], 0));
  // The top 24 bits, which are as many as a float holds.
  const auto uniform = [&] { return static_cast<float>(engine() >> 40) * 0x1p-24F; };
  auto* y = static_cast<float*>(out[0].data);
  for (int64_t i = 0, count = shape.count(); i < count; ++i) {
    y[i] = uniform();
    if (distribution == Distribution::normal) {  // Box and Muller's transform.
      y[i] =
          std::sqrt(-2 * std::log(1 - y[i])) * std::cos(2 * std::numbers::pi_v<float> * uniform());
    }
  }
}

}  // namespace ulna::op
