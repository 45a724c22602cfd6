#include "bound_model.hpp"

#include <algorithm>

#include <ulna/runtime.hpp>

#include "layer.hpp"

namespace ulna::compat {
namespace {

std::vector<Port> ports_of(const Model& model, const std::vector<TensorInfo>& declared,
                           const Outline& outline, const std::vector<size_t>& tensors) {
  std::vector<Port> ports;
  for (const TensorInfo& info : declared) {
    const size_t index = ports.size();
    std::optional<TensorType> type =
        index < tensors.size() ? outline.tensors[tensors[index]].type : std::nullopt;
    if (!type && info.has_rank && std::ranges::count(info.shape, Shape::open) == 0) {
      type = {info.dtype, info.shape};
    }
    if (!type) {
      // An operator that Ulna refuses leaves no type either. Loading names it.
      Runtime().load(model, {.backends = {"reference"}, .threads = 1});
      not_covered(format("the tensor '{}', whose shape only a run can tell,", info.name));
    }
    ports.push_back(
        {static_cast<int>(index), to_armnn(*type, info.quantization), info.name, *type});
  }
  return ports;
}

}  // namespace

BoundModel with_bindings(const Model& model, const std::map<std::string, Shape>& shapes) {
  const Outline outline = model.outline(shapes);
  BoundModel bound{model, ports_of(model, model.inputs(), outline, outline.inputs),
                   ports_of(model, model.outputs(), outline, outline.outputs)};
  for (const Outline::Node& node : outline.nodes) {
    bound.probes.try_emplace(node.layer, SlotId{new_guid(), 0});
  }
  return bound;
}

}  // namespace ulna::compat
