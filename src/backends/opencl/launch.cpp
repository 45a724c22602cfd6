#include "backends/opencl/launch.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace ulna::opencl {
namespace {

constexpr std::pair<std::string_view, std::string_view> kernel_files[] = {
#include "kernel_files.inc"
};

std::string_view text_of(std::string_view file) {
  for (const auto& [name, text] : kernel_files) {
    if (name == file) {
      return text;
    }
  }
  fail(ErrorKind::internal, "there is no kernel file '{}'", file);
}

uint32_t as_int(int64_t value) {
  if (value < std::numeric_limits<int32_t>::min() || value > std::numeric_limits<int32_t>::max()) {
    unsupported("its kernels count in 32 bits, which do not hold {}", value);
  }
  return static_cast<uint32_t>(value);
}

template <class T>
void extend(std::vector<T>& items, const std::vector<T>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

}  // namespace

std::string_view type_name(DataType dtype) {
  constexpr std::string_view names[] = {"uchar", "char",   "uchar", "short", "ushort",
                                        "int",   "uint",   "long",  "ulong", "float",
                                        "float", "double", "ushort"};
  static_assert(std::size(names) == static_cast<size_t>(DataType::bfloat16) + 1);
  return names[static_cast<size_t>(dtype)];
}

Parameters& Parameters::tensor(std::string_view qualifier, std::string_view name,
                               const Operand& operand) {
  const bool is_half = operand.storage == DataType::float16;
  const std::string_view type = type_name(operand.storage);
  define(format("{}_TYPE", name), type);
  define(format("{}_FORM", name), is_half ? "half" : "plain");
  buffers_.push_back(
      {format("{}global {}*", qualifier, is_half ? "half" : type), std::string(name)});
  tensors_.push_back(operand);
  return *this;
}

Parameters& Parameters::reads(std::string_view name, const Operand& operand) {
  return tensor("const ", name, operand);
}

Parameters& Parameters::writes(std::string_view name, const Operand& operand) {
  return tensor("", name, operand);
}

Parameters& Parameters::image(std::string_view name, std::string_view type,
                              std::shared_ptr<const Buffer> image) {
  buffers_.push_back({format("read_only {}", type), std::string(name)});
  tensors_.push_back({.buffer = std::move(image)});
  return *this;
}

Parameters& Parameters::size(std::string_view name, int64_t value) {
  numbers_.push_back({"int", std::string(name)});
  words_.push_back(as_int(value));
  return *this;
}

Parameters& Parameters::sizes(std::string_view name, const Dims& values) {
  numbers_.push_back({format("Sizes{}", values.rank()), std::string(name)});
  for (const int64_t value : values) {
    words_.push_back(as_int(value));
  }
  return *this;
}

/// Granlund and Montgomery's: n / d = (mul_hi(n, multiplier) + n) >> shift.
void Parameters::add_divisor(int64_t value) {
  const uint64_t divisor = as_int(value);
  const auto shift = static_cast<uint32_t>(std::bit_width(divisor - 1));
  const uint64_t multiplier = (((uint64_t{1} << shift) - divisor) << 32) / divisor + 1;
  extend(words_, {as_int(value), static_cast<uint32_t>(multiplier), shift});
}

Parameters& Parameters::divisor(std::string_view name, int64_t value) {
  numbers_.push_back({"Divisor", std::string(name)});
  add_divisor(value);
  return *this;
}

Parameters& Parameters::divisors(std::string_view name, const Dims& values) {
  numbers_.push_back({format("Divisors{}", values.rank()), std::string(name)});
  for (const int64_t value : values) {
    add_divisor(value);
  }
  return *this;
}

Parameters& Parameters::real(std::string_view name, float value) {
  numbers_.push_back({"float", std::string(name)});
  words_.push_back(std::bit_cast<uint32_t>(value));
  return *this;
}

Parameters& Parameters::append(const Parameters& other) {
  extend(macros_, other.macros_);
  extend(buffers_, other.buffers_);
  extend(numbers_, other.numbers_);
  extend(tensors_, other.tensors_);
  extend(words_, other.words_);
  return *this;
}

size_t Parameters::argument_bytes() const {
  return tensors_.size() * (sizeof(cl_mem) + sizeof(cl_ulong)) + words_.size() * sizeof(uint32_t);
}

Hash Parameters::macro_hash() const {
  Hash hash;
  for (const auto& [name, value] : macros_) {
    hash.add(name).add(value);
  }
  return hash;
}

void Parameters::pass_on_to(const Parameters& feeder) {
  const auto renamed = [](const Variable& variable) {
    return Variable{variable.type, "feeder_" + variable.name};
  };
  std::vector<std::string> arguments;
  for (size_t i = 0; i < feeder.buffers_.size(); ++i) {
    const Variable buffer = renamed(feeder.buffers_[i]);
    arguments.push_back(buffer.name);
    if (buffer.name != "feeder_y") {
      buffers_.push_back(buffer);
      tensors_.push_back(feeder.tensors_[i]);
    }
  }
  for (const Variable& field : feeder.fields()) {
    arguments.push_back(renamed(field).name);
  }
  std::ranges::transform(feeder.numbers_, std::back_inserter(numbers_), renamed);
  extend(words_, feeder.words_);
  define("FEEDER_ARGUMENTS(feeder_y, feeder_y_offset)", join(arguments));
}

std::vector<Parameters::Variable> Parameters::fields() const {
  std::vector<Variable> fields;
  fields.reserve(buffers_.size() + numbers_.size());
  for (const Variable& buffer : buffers_) {
    fields.push_back({"ulong", buffer.name + "_offset"});
  }
  extend(fields, numbers_);
  return fields;
}

std::vector<Parameters::Macro> Parameters::all_macros() const {
  std::vector<std::string> declarations;
  std::vector<std::string> names;
  std::vector<std::string> buffers;
  for (const auto& [type, name] : buffers_) {
    declarations.push_back(format("{} {}", type, name));
    names.push_back(name);
    // Only the kernel's own are restricted: Oclgrind cannot run what inlining makes of the others.
    buffers.push_back(format("{} {}{}", type, type.ends_with('*') ? "restrict " : "", name));
  }
  std::string numbers;
  std::string unpacking;
  size_t place = 0;
  for (const auto& [type, name] : fields()) {
    declarations.push_back(format("const {} {}", type, name));
    names.push_back(name);
    numbers += format("{} {}; ", type, name);
    unpacking += place < buffers_.size()
                     ? format("UNPACK_OFFSET({}, {}) ", buffers_[place].name, place)
                     : format("const {0} {1} = numbers.{1}; ", type, name);
    ++place;
  }
  if (words_.size() % 2 == 1) {
    numbers += "int padding; ";  // Mesa's Rusticl leaves a compiler's own out of the struct's size.
  }
  std::vector<Macro> macros = macros_;
  extend(macros, {{"BUFFERS", join(buffers)},
                  {"NUMBERS", numbers},
                  {"UNPACK_NUMBERS", unpacking},
                  {"PARAMETERS", join(declarations)},
                  {"ARGUMENTS", join(names)}});
  return macros;
}

std::string Parameters::prelude() const {
  std::string text;
  for (const auto& [name, value] : all_macros()) {
    text += format("#define {} {}\n", name, value);
  }
  return text;
}

std::string Parameters::postlude() const {
  std::string text;
  for (const Macro& macro : all_macros()) {
    text += format("#undef {}\n", macro.name);
  }
  return text;
}

Launch::Launch(std::string_view kernel, std::vector<std::string_view> files, int64_t groups,
               int group_size)
    : kernel(kernel), files(std::move(files)), groups(groups), group_size(group_size) {
  as_int(groups * group_size);
  define("GROUP", group_size);
}

void Launch::embed(Launch feeder) {
  // Both kernels have an epilogue.
  feeder.define("finish", "finish_feeder");
  embedded_source_ = feeder.own_source() + feeder.postlude();
  pass_on_to(feeder);
}

std::string Launch::own_source() const {
  std::string text = prelude();
  for (const std::string_view file : files) {
    text += text_of(file);
  }
  return text;
}

std::string Launch::source(const Traits& traits) const {
  return format("#define INLINE_PTX {}\n#define SHARED_BUFFERS {}\n{}{}{}{}{}",
                +traits.has_inline_ptx, +shares_buffers(traits), text_of("common"),
                text_of("carry"), text_of("formulas"), embedded_source_, own_source());
}

}  // namespace ulna::opencl
