#include "backends/opencl/epilogue.hpp"

#include <algorithm>

#include "base/walk.hpp"

namespace ulna::opencl {

Epilogue::Epilogue(DataType anchor, int width, int64_t channels)
    : anchor_(anchor), width_(width), channels_(channels) {}

std::string Epilogue::fresh_name(char kind) { return format("{}{}", kind, names_++); }

std::string Epilogue::real(float number) {
  std::string name = fresh_name('p');
  parameters_.real(name, number);
  return name;
}

std::string Epilogue::integer(int64_t number) {
  std::string name = fresh_name('p');
  parameters_.size(name, number);
  return name;
}

std::string Epilogue::element(const Operand& tensor, const Shape& shape, const Shape& result) {
  const std::string name = fresh_name('t');
  parameters_.reads(name, tensor);
  const auto load_lanes = [&](std::string_view offset) {
    loads_ += format("{0}_TYPE {0}_lanes[WIDTH]; LOAD(WIDTH, {0}, {1}, {0}_lanes); ", name, offset);
    return format("{}_lanes[lane]", name);
  };
  if (shape.count() == 1) {
    return format("READ({}, 0)", name);
  }
  if (shape.count() == channels_ && last(shape) == channels_) {
    return load_lanes("channel");
  }
  if (shape.count() == result.count()) {
    return load_lanes(index_);
  }

  const Walk walk = Walk::broadcast(result, {shape});
  const Dims strides = walk.strides(1);
  parameters_.divisors(name + "_extents", walk.shape()).sizes(name + "_strides", strides);
  const auto offset_of = [&](std::string_view index) {
    return format("offset_of({1}, {2}, {0}_extents.at, {0}_strides.at)", name, index,
                  strides.rank());
  };
  const bool lanes_stay_in_a_run = last(walk.shape()) % width_ == 0;
  if (lanes_stay_in_a_run && last(strides) == 1) {
    return load_lanes(offset_of(index_));
  }
  return format("READ({}, {})", name, offset_of(lanes_stay_in_a_run ? index_ : index_ + " + lane"));
}

std::string Epilogue::look_up(const Operand& table, std::string_view index) {
  const std::string name = fresh_name('t');
  parameters_.reads(name, table);
  return format("READ({}, {})", name, index);
}

void Epilogue::append(DataType dtype, std::string_view expression) {
  const std::string name = fresh_name('v');
  statements_ += format("const {} {} = {}; ", type_name(dtype), name, expression);
  value_ = name;
}

void Epilogue::requantize(std::string_view expression, const op::Requantize& output) {
  const std::string low = real(static_cast<float>(output.min - output.zero_point));
  const std::string high = real(static_cast<float>(output.max - output.zero_point));
  const std::string zero = integer(output.zero_point);
  append(output.dtype, format("requantize({}, {}, {}, {})", expression, low, high, zero));
}

void Epilogue::append_usual(const Operand& bias, const Operand& residual, bool has_residual,
                            float low, float high) {
  parameters_.reads("channel_bias", bias)
      .reads("residual", residual)
      .size("residual_mask", has_residual ? -1 : 0)
      .real("lowest", low)
      .real("highest", high);
  // A branch would keep the loads of several rows from overlapping.
  loads_ +=
      "float biases[WIDTH], residuals[WIDTH]; LOAD(WIDTH, channel_bias, channel, biases); "
      "LOAD(WIDTH, residual, index & residual_mask, residuals); ";
  append(DataType::float32, format("{} + biases[lane]", value_));
  append(
      DataType::float32,
      format("fast_bounded(residual_mask ? {0} + residuals[lane] : {0}, lowest, highest)", value_));
}

void Epilogue::transpose(const Shape& shape, const Dims& axes) {
  const Walk walk(shape, {permute(strides_of(permute(shape, axes)), inverse_permutation(axes))});
  const std::string name = fresh_name('i');
  parameters_.divisors(name + "_extents", walk.shape()).sizes(name + "_strides", walk.strides(0));
  loads_ += format("const int {0} = offset_of({1}, {2}, {0}_extents.at, {0}_strides.at); ", name,
                   index_, walk.shape().rank());
  index_ = name;
  channels_ = 0;
}

void Epilogue::join(const Operand& joined, const Stripes& stripes) {
  parameters_.size("stripe_start", stripes.start)
      .divisor("stripe", stripes.run)
      .size("stripe_gap", stripes.stride - stripes.run);
  std::string index = format("stripe_start + {0} + quotient({0}, stripe) * stripe_gap", index_);
  (output_ ? joined_index_ : index_) = std::move(index);
  (output_ ? joined_ : output_) = joined;
}

bool Epilogue::reads(const Operand& operand) const {
  const std::vector<Operand>& tensors = parameters_.tensors();
  return std::ranges::find(tensors, operand.tensor, &Operand::tensor) != tensors.end();
}

Epilogue Epilogue::bare() const {
  Epilogue epilogue(anchor_, width_, channels_);
  epilogue.store_in(output_);
  return epilogue;
}

void Epilogue::attach_to(Launch& launch) const {
  launch.files.insert(launch.files.begin(), "epilogue");
  launch.append(parameters_)
      .writes("y", output_)
      .define("WIDTH", width_)
      .define("ANCHOR", type_name(anchor_))
      .define("EPILOGUE_LOADS", loads_)
      .define("EPILOGUE_INDEX", index_)
      .define("EPILOGUE_STATEMENTS", format("{}result[lane] = {};", statements_, value_));
  if (joined_) {
    launch.writes("joined", joined_)
        .define("JOINED_INDEX", joined_index_)
        .size("is_joined", joined_.tensor != output_.tensor ? 1 : 0);
  }
}

}  // namespace ulna::opencl
