#include "runtime/binding.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "memory/device_memory.hpp"

namespace ulna {
namespace {

template <class... Args>
[[noreturn]] void refuse(detail::FormatString<Args...> pattern, const Args&... args) {
  fail(ErrorKind::invalid_input, pattern, args...);
}

std::string_view hint_for(const Shape& shape, const TensorInfo& info) {
  if (shape.rank() == 4 && fits(permute(shape, {0, 2, 3, 1}), info)) {
    return "; it looks channels-first (NCHW), and the model is channels-last (NHWC)";
  }
  if (shape.rank() == 4 && fits(permute(shape, {0, 3, 1, 2}), info)) {
    return "; it looks channels-last (NHWC), and the model is channels-first (NCHW)";
  }
  if (shape.rank() < Shape::max_rank && fits(concatenate({1}, shape), info)) {
    return "; it lacks the batch axis";
  }
  return "";
}

/// An empty tensor may come with no address, but to a plan that would mean an absent operand.
const void* checked_address(const TensorView& tensor, std::string_view side,
                            std::string_view name) {
  alignas(8) static constexpr std::byte nothing{};
  if (tensor.shape.count() == 0) {
    return &nothing;
  }
  if (tensor.data == nullptr) {
    refuse("{} '{}' has a null pointer for its data", side, name);
  }
  return tensor.data;
}

/// A view with a device tensor's type. Its address only says that the operand is there.
TensorView checked_view(const DeviceMemory& memory, std::string_view side, std::string_view name) {
  if (const std::optional<std::string> obstacle = memory.obstacle()) {
    refuse("{} '{}' {}", side, name, *obstacle);
  }
  const TensorType type = memory.type();
  return {type.dtype, type.shape, &memory};
}

bool overlap(const Output& output, const TensorView& b, const DeviceMemory* b_device) {
  if (output.device != nullptr || b_device != nullptr) {
    return output.device != nullptr && b_device != nullptr && output.device->overlaps(*b_device);
  }
  const TensorView a = output.tensor;
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data);
  const auto b_begin = reinterpret_cast<uintptr_t>(b.data);
  return std::max(a_begin, b_begin) <
         std::min(a_begin + type_of(a).byte_size(), b_begin + type_of(b).byte_size());
}

/// Callers mostly keep the model's order, which spares the search and tells equal names apart.
size_t position_of(std::string_view name, size_t guess, const std::vector<TensorInfo>& declared,
                   std::string_view side) {
  return guess < declared.size() && declared[guess].name == name ? guess
                                                                 : index_of(name, declared, side);
}

/// A model may list an output twice, and then takes a tensor for each place.
size_t free_position_of(std::string_view name, const std::vector<TensorInfo>& declared,
                        const std::vector<const Output*>& ordered) {
  for (size_t i = 0; i < declared.size(); ++i) {
    if (ordered[i] == nullptr && declared[i].name == name) {
      return i;
    }
  }
  refuse("output '{}' is given twice", name);
}

}  // namespace

std::string describe(const TensorInfo& info) {
  std::vector<std::string> dims;
  for (const int64_t dim : info.shape) {
    dims.push_back(dim == Shape::open ? "?" : std::to_string(dim));
  }
  return format("{}[{}]", info.dtype, info.has_rank ? join(dims) : "...");
}

bool is_aligned(const void* data, DataType dtype) {
  return reinterpret_cast<uintptr_t>(data) % size_of(dtype) == 0;
}

size_t index_of(std::string_view name, const std::vector<TensorInfo>& declared,
                std::string_view side) {
  for (size_t i = 0; i < declared.size(); ++i) {
    if (declared[i].name == name) {
      return i;
    }
  }
  std::vector<std::string> names;
  names.reserve(declared.size());
  for (const TensorInfo& info : declared) {
    names.push_back(format("'{}'", info.name));
  }
  refuse("there is no {} '{}'; the model has: {}", side, name, join(names));
}

void bind_inputs(const Program& program, std::span<const Input> given, Registers& registers) {
  const std::vector<TensorInfo>& declared = program.inputs;
  registers.assign(declared.size(), {});
  for (size_t i = 0; i < given.size(); ++i) {
    const auto& [name, on_host, device] = given[i];
    const TensorView tensor = device != nullptr ? checked_view(*device, "input", name) : on_host;
    const size_t index = position_of(name, i, declared, "input");
    const TensorInfo& info = declared[index];
    if (registers[index].view.data != nullptr) {
      refuse("input '{}' is given twice", name);
    }
    const bool shape_fits = fits(tensor.shape, info);
    if (tensor.dtype != info.dtype || !shape_fits) {
      refuse("input '{}' is {}, but the model takes {}{}", name, type_of(tensor), describe(info),
             shape_fits ? "" : hint_for(tensor.shape, info));
    }
    registers[index].view = {tensor.dtype, tensor.shape, checked_address(tensor, "input", name)};
    registers[index].device = device;
  }
  for (size_t i = 0; i < declared.size(); ++i) {
    if (registers[i].view.data == nullptr && !is_fed_back(program, i)) {
      refuse("input '{}' ({}) is missing", declared[i].name, describe(declared[i]));
    }
  }
}

bool is_acceptable(const std::vector<TensorInfo>& declared, const Input& input, size_t position) {
  try {
    const TensorInfo& info = declared[position_of(input.name, position, declared, "input")];
    checked_address(input.tensor, "input", input.name);
    return input.tensor.dtype == info.dtype && fits(input.tensor.shape, info);
  } catch (const Error&) {
    return false;
  }
}

void bind_outputs(const std::vector<TensorInfo>& declared, std::span<const Output> given,
                  const Registers& inputs, std::vector<const Output*>& ordered) {
  ordered.assign(declared.size(), nullptr);
  for (size_t i = 0; i < given.size(); ++i) {
    const std::string_view name = given[i].name;
    size_t index = position_of(name, i, declared, "output");
    if (ordered[index] != nullptr) {
      index = free_position_of(name, declared, ordered);
    }
    if (const Shape& shape = given[i].tensor.shape;
        std::ranges::any_of(shape, [](int64_t dim) { return dim < 0; })) {
      refuse("output '{}' has the shape {}, but must have that of its result, with nothing open",
             name, shape);
    }
    ordered[index] = &given[i];
    for (const Register& input : inputs) {
      if (input.view.data != nullptr && overlap(given[i], input.view, input.device)) {
        refuse("output '{}' overlaps an input", name);
      }
    }
    check_apart(given[i], given.first(i));
  }
  for (size_t i = 0; i < declared.size(); ++i) {
    if (ordered[i] == nullptr) {
      refuse("output '{}' is missing", declared[i].name);
    }
  }
}

void check_apart(const Output& output, std::span<const Output> others) {
  for (const Output& other : others) {
    if (overlap(output, other.tensor, other.device)) {
      refuse("output '{}' overlaps output '{}'", output.name, other.name);
    }
  }
}

bool overlaps_any(const Output& output, std::span<const Input> inputs) {
  return std::ranges::any_of(
      inputs, [&](const Input& input) { return overlap(output, input.tensor, input.device); });
}

Destination checked_destination(const TensorInfo& declared, const Output& given,
                                const TensorType& result) {
  if (given.device != nullptr) {
    given.device->adopt(declared, result);
  }
  const TensorView tensor = given.device != nullptr
                                ? checked_view(*given.device, "output", declared.name)
                                : TensorView(given.tensor);
  if (type_of(tensor) != result) {
    refuse("output '{}' is {}, but the result is {}", declared.name, type_of(tensor), result);
  }
  return {const_cast<void*>(checked_address(tensor, "output", declared.name)), given.device};
}

}  // namespace ulna
