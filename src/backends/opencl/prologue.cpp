#include "backends/opencl/prologue.hpp"

#include <algorithm>
#include <utility>

#include "backends/opencl/elementwise.hpp"
#include "backends/opencl/layers/layers.hpp"
#include "builder/builder.hpp"

namespace ulna::opencl {

bool Prologue::takes(const Node& node) {
  using enum OpId;
  const OpId id = node.op.id();
  return is_float(node.output().dtype()) &&
         (id == reshape || id == strided_copy || id == concat || id == unary || id == binary ||
          id == select || id == cast);
}

std::string Prologue::statements_for(Value value) {
  const std::string result = element(value, "index");
  return std::exchange(statements_, {}) + format("const float element = {};", result);
}

std::string Prologue::element(Value value, const std::string& index) {
  if (!builder_.chain().has_absorbed(value.producer())) {
    return load(value, index);
  }
  const Node& node = *value.producer();
  const Value x = node.input(0);
  if (node.op.as<op::Reshape>()) {
    return element(x, index);
  }
  if (const auto* copy = node.op.as<op::StridedCopy>()) {
    return element(x, strided(index, value.shape(), copy->source_strides(x.shape()),
                              copy->source_offset(x.shape())));
  }
  if (node.op.as<op::Concat>()) {
    return joined(node, index);
  }
  std::vector<std::string> in;
  for (const Value input : node.inputs) {
    const Dims strides = broadcast_strides(input.shape(), value.shape());
    in.push_back(element(
        input, input.count() == value.count() ? index : strided(index, value.shape(), strides, 0)));
  }
  return variable("float", formula_of(node, in, epilogue_));
}

std::string Prologue::load(Value value, const std::string& index) {
  if (const std::optional<double> scalar = constant_scalar(value);
      scalar && is_float(value.dtype())) {
    return epilogue_.real(static_cast<float>(*scalar));
  }
  const Operand operand = builder_.operand(value);
  const std::vector<Operand>& known = parameters_.tensors();
  const auto found = std::ranges::find_if(known, [&](const Operand& other) {
    return other.tensor == operand.tensor && other.buffer == operand.buffer &&
           other.start == operand.start;
  });
  const std::string name = format("source{}", found - known.begin());
  if (found == known.end()) {
    parameters_.reads(name, operand);
  }
  return variable(type_name(value.dtype()), format("READ({}, {})", name, index));
}

/// Every part is read, at its nearest element, so that the loads need not wait for a branch.
std::string Prologue::joined(const Node& concat, const std::string& index) {
  std::string result;
  for (size_t slot = 0; slot < concat.inputs.size(); ++slot) {
    const auto [start, run, stride] = stripes_of(concat, slot);
    const std::string within = variable("int", format("{} % {} - {}", index, stride, start));
    const std::string place = variable(
        "int", format("{} / {} * {} + clamp({}, 0, {})", index, stride, run, within, run - 1));
    const std::string part = element(concat.input(slot), place);
    result = slot == 0 ? part : variable("float", format("{} < 0 ? {} : {}", within, result, part));
  }
  return result;
}

std::string Prologue::strided(const std::string& index, const Shape& shape, const Dims& strides,
                              int64_t start) {
  // A slice may start at a token's position, which should not cost a program.
  std::string sum = start == 0 ? "0" : epilogue_.integer(start);
  const Dims dense = strides_of(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != 0) {
      sum += format(" + (int)((uint){} / {} % {}) * {}", index, dense[axis], shape[axis],
                    strides[axis]);
    }
  }
  return variable("int", sum);
}

std::string Prologue::variable(std::string_view type, const std::string& expression) {
  std::string name = format("u{}", names_++);
  statements_ += format("const {} {} = {}; ", type, name, expression);
  return name;
}

}  // namespace ulna::opencl
