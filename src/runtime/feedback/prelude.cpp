#include "runtime/feedback/prelude.hpp"

#include <cstring>

#include "base/strided_copy.hpp"
#include "lowering/segment.hpp"

namespace ulna {
namespace {

/// Tells what numbers are at one length, if they grow evenly from one end to the other.
class Interpolation {
 public:
  Interpolation(const Ends<int64_t>& lengths, int64_t length)
      : whole_(lengths[1] - lengths[0]), part_(length - lengths[0]) {}

  std::optional<int64_t> operator()(int64_t first, int64_t last) const {
    int64_t rise = 0;
    if (__builtin_sub_overflow(last, first, &rise) || rise < 0 || rise % whole_ != 0) {
      return std::nullopt;
    }
    return first + rise / whole_ * part_;
  }

  std::optional<TensorType> operator()(const Ends<TensorType>& types) const {
    TensorType type = types[0];
    for (int axis = 0; axis < type.shape.rank(); ++axis) {
      const std::optional<int64_t> size = (*this)(type.shape[axis], types[1].shape[axis]);
      if (!size) {
        return std::nullopt;
      }
      type.shape[axis] = *size;
    }
    return type;
  }

  bool gives(const Constant& actual, const Ends<Constant>& ends) const {
    if (ends[0].key() == ends[1].key()) {
      return actual.key() == ends[0].key();
    }
    if (!is_integer(actual.type().dtype) || ends[0].type() != ends[1].type()) {
      return false;
    }
    const std::vector<int64_t> numbers = actual.integers();
    const Ends<std::vector<int64_t>> end_numbers{ends[0].integers(), ends[1].integers()};
    for (size_t i = 0; i < numbers.size(); ++i) {
      if ((*this)(end_numbers[0][i], end_numbers[1][i]) != numbers[i]) {
        return false;
      }
    }
    return true;
  }

 private:
  int64_t whole_;
  int64_t part_;
};

Tensor padded(const Constant& constant, const Shape& shape) {
  const ConstantData elements = constant.read();
  Tensor result(elements.dtype, shape);
  std::memset(result.data(), 0, result.byte_size());
  if (elements.shape.count() > 0) {
    StridedCopier(elements.shape, size_of(elements.dtype), strides_of(elements.shape),
                  strides_of(shape))(elements.data, result.data());
  }
  return result;
}

}  // namespace

bool Prelude::run(const Program& program, int64_t length, Registers& registers) const {
  if (results.empty()) {
    return true;
  }
  const Interpolation at_length(lengths, length);
  std::vector<Argument> arguments;
  for (const auto& [argument, types] : inputs) {
    const std::optional<TensorType> type = at_length(types);
    if (!type || (argument >= 0 && registers[argument].device != nullptr)) {
      return false;
    }
    const Register& given = argument >= 0 ? registers[argument] : Register();
    arguments.push_back(
        {*type, given.view.data != nullptr ? Constant::copied(given.view) : given.constant});
  }
  // With constants for its inputs, lowering it is evaluating it.
  const Segment segment = lower(program, routine, arguments);
  if (segment.links.snapshot) {
    return false;
  }
  Registers operands(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Result& result = results[i];
    const Constant& value = segment.graph->outputs[i].constant();
    if (!value || value.type() != at_length(result.types) ||
        (result.assumed[0] && !at_length.gives(value, result.assumed))) {
      return false;
    }
    if (result.is_operand) {
      operands[i] = Register(padded(value, result.types[1].shape));
    }
  }
  registers.insert(registers.end(), operands.begin(), operands.end());
  return true;
}

}  // namespace ulna
