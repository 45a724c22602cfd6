#include "formats/onnx/call.hpp"

#include "base/error.hpp"
#include "formats/onnx/data_type.hpp"

namespace ulna::onnx {
namespace {

template <class T>
using ListMember = std::vector<T> AttributeProto::*;

template <class T>
std::span<const T> list_of(const Attribute* attribute, ListMember<T> list, const char* kind) {
  if (attribute == nullptr) {
    return {};
  }
  const AttributeProto& value = *attribute->value;
  const size_t element_count = value.integers.size() + value.reals.size() + value.texts.size();
  require((value.*list).size() == element_count && !value.tensor && !value.graph,
          "the attribute '{}' must be of type {}", attribute->name, kind);
  return value.*list;
}

template <class T>
T only(std::span<const T> list, std::string_view name) {
  require(list.size() == 1, "the attribute '{}' must have one value, but has {}", name,
          list.size());
  return list[0];
}

AttributeValue public_value(const AttributeProto& value) {
  if (value.tensor && value.tensor->constant && value.type == attribute_type::tensor) {
    return copy_of(value.tensor->constant.read());
  }
  switch (value.type) {
    case attribute_type::real:
      return value.reals[0];
    case attribute_type::integer:
      return value.integers[0];
    case attribute_type::text:
      return std::string(value.texts[0]);
    case attribute_type::reals:
      return value.reals;
    case attribute_type::integers:
      return value.integers;
    case attribute_type::texts:
      return std::vector<std::string>(value.texts.begin(), value.texts.end());
    default:
      unsupported("the attribute '{}' is of a type that a custom operator cannot get", value.name);
  }
}

Value one_element(Value value) {
  require(value.count() == 1, "an input {} must have one element", value.type());
  return value;
}

}  // namespace

const Attribute* BoundNode::find(std::string_view name) const {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) {
      return &attribute;
    }
  }
  return nullptr;
}

const Attribute& BoundNode::attribute(std::string_view name) const {
  const Attribute* found = find(name);
  if (found == nullptr) {
    fail(ErrorKind::invalid_model, "the required attribute '{}' is missing", name);
  }
  return *found;
}

std::span<const int64_t> BoundNode::integers(std::string_view name) const {
  return list_of(find(name), &AttributeProto::integers, "int");
}

std::span<const double> BoundNode::reals(std::string_view name) const {
  return list_of(find(name), &AttributeProto::reals, "float");
}

std::span<const std::string_view> BoundNode::texts(std::string_view name) const {
  return list_of(find(name), &AttributeProto::texts, "string");
}

int64_t BoundNode::integer(std::string_view name, std::optional<int64_t> fallback) const {
  const Attribute* found = fallback ? find(name) : &attribute(name);
  return found == nullptr ? *fallback
                          : only(list_of(found, &AttributeProto::integers, "int"), name);
}

bool BoundNode::flag(std::string_view name, bool fallback) const {
  return integer(name, fallback ? 1 : 0) != 0;
}

float BoundNode::real(std::string_view name, std::optional<float> fallback) const {
  return fallback && !has(name) ? *fallback : only(reals(attribute(name).name), name);
}

std::string_view BoundNode::text(std::string_view name,
                                 std::optional<std::string_view> fallback) const {
  return fallback && !has(name) ? *fallback : only(texts(attribute(name).name), name);
}

DataType BoundNode::dtype(std::string_view name, DataType fallback) const {
  const int64_t code = integer(name, 0);
  return code == 0 ? fallback : data_type(code);
}

Dims BoundNode::dims(std::string_view name, const Dims& fallback) const {
  const std::span<const int64_t> list = integers(name);
  return list.empty() ? fallback : Dims(list);
}

AttributeMap BoundNode::public_attributes() const {
  AttributeMap values;
  for (const Attribute& attribute : attributes) {
    values.emplace(attribute.name, public_value(*attribute.value));
  }
  return values;
}

Value Call::input(size_t index) const {
  return index < node.input_count ? lowering.input(index) : Value();
}

Values Call::inputs(size_t first) const {
  const auto begin = lowering.inputs().begin();
  return {begin + std::min(first, node.input_count), begin + node.input_count};
}

Values Call::captures(const Attribute& subgraph) const {
  const auto first = lowering.inputs().begin() + subgraph.first_capture;
  return {first, first + subgraph.capture_count};
}

Value Call::set_outputs(const Values& values) const {
  require(values.size() >= node.output_count, "it has {} outputs, but makes only {}",
          node.output_count, values.size());
  for (size_t i = 1; i < values.size(); ++i) {
    set_output(i, values[i]);
  }
  return values.empty() ? Value() : values[0];
}

std::vector<int64_t> Call::known_integers(size_t index) const {
  return lowering.known(input(index)).integers();
}

std::vector<double> Call::known_reals(size_t index) const {
  return lowering.known(input(index)).reals();
}

int64_t Call::known_integer(Value value) const {
  return lowering.known(one_element(value)).integers()[0];
}

double Call::known_real(Value value) const { return lowering.known(one_element(value)).reals()[0]; }

std::optional<std::vector<int64_t>> Call::list(std::string_view name, size_t index) const {
  if (!node.has(name)) {
    return input(index) ? std::optional(known_integers(index)) : std::nullopt;
  }
  require(!input(index), "'{}' is given both as an attribute and as an input", name);
  const std::span<const int64_t> values = node.integers(name);
  return std::vector(values.begin(), values.end());
}

std::vector<int64_t> Call::required_list(std::string_view name, size_t index) const {
  std::optional<std::vector<int64_t>> values = list(name, index);
  require(values.has_value(), "'{}' is given neither as an attribute nor as an input", name);
  return std::move(*values);
}

}  // namespace ulna::onnx
