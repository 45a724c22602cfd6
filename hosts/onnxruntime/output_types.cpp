#include "hosts/onnxruntime/output_types.hpp"

#include <string>
#include <utility>

namespace ulna::ort {
namespace {

/// Enough for every length of a text model's input, and a bound where shapes never repeat.
constexpr size_t most_shape_sets = 1024;

OutputTypeCache::Types lower_for_types(const Model& model, std::span<const Input> inputs) {
  std::map<std::string, Shape> shapes;
  for (const Input& input : inputs) {
    shapes.emplace(input.name, input.tensor.shape);
  }
  const Outline outline = model.outline(shapes);
  std::vector<TensorType> types;
  for (const size_t output : outline.outputs) {
    const std::optional<TensorType>& type = outline.tensors[output].type;
    if (!type) {
      return nullptr;
    }
    types.push_back(*type);
  }
  return std::make_shared<const std::vector<TensorType>>(std::move(types));
}

}  // namespace

OutputTypeCache::Types OutputTypeCache::find(const Model& model, std::span<const Input> inputs) {
  std::vector<int64_t> key;
  for (const Input& input : inputs) {
    key.push_back(input.tensor.shape.rank());
    key.insert(key.end(), input.tensor.shape.begin(), input.tensor.shape.end());
  }
  const std::lock_guard lock(mutex_);
  if (by_shapes_.size() > most_shape_sets) {
    by_shapes_.clear();
  }
  const auto [entry, is_new] = by_shapes_.try_emplace(std::move(key));
  Known& known = entry->second;
  if (!is_new && !known.is_lowered) {
    known = {true, lower_for_types(model, inputs)};
  }
  return known.types;
}

}  // namespace ulna::ort
