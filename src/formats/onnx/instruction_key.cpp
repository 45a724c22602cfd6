#include "formats/onnx/instruction_key.hpp"

namespace ulna::onnx {
namespace {

template <class T>
void add_numbers(Hash& hash, const std::vector<T>& numbers) {
  hash.add_bytes(numbers.data(), numbers.size() * sizeof(T));
}

}  // namespace

std::optional<Hash> instruction_key(const BoundNode& node, const Instruction& instruction) {
  if (node.generator >= 0) {
    return std::nullopt;
  }
  Hash hash = Hash().add(instruction.layer.op).add(node.opset).add(node.input_count);
  add_numbers(hash, node.sequences);
  for (const Slot output : instruction.outputs) {
    hash.add(output != no_slot ? 1 : 0);
  }
  for (const Attribute& attribute : node.attributes) {
    const AttributeProto& value = *attribute.value;
    if (value.graph) {
      return std::nullopt;
    }
    hash.add(attribute.name).add(value.type).add(value.texts.size());
    add_numbers(hash, value.integers);
    add_numbers(hash, value.reals);
    for (const std::string_view text : value.texts) {
      hash.add(text);
    }
    if (value.tensor && value.tensor->constant) {
      hash.add(value.tensor->constant.key()).add(value.tensor->packed_bits);
    }
  }
  return hash;
}

}  // namespace ulna::onnx
