// A node that has no layer in Arm NN's API stays an ONNX operator, which is written anew with the
// layers around it. That is in GraphBuilder's opset, 23.

#include <algorithm>
#include <limits>

#include "onnx_site.hpp"

namespace ulna::compat {
namespace {

/// The opsets in which an operator means what it does in 23. The older forms that the engine takes
/// of any other, it takes in any opset.
struct SameMeaning {
  std::string_view op;
  int64_t first;
  int64_t last = std::numeric_limits<int64_t>::max();
};

constexpr SameMeaning changed_operators[] = {
    {"Attention", 23, 23}, {"DFT", 20},    {"GroupNormalization", 21},
    {"OneHot", 11},        {"Resize", 11}, {"RoiAlign", 16},
    {"Upsample", 11}};

/// Before this opset, some operators such as PRelu have a meaning that the engine refuses. It then
/// gives their results no types.
constexpr int64_t first_whole_opset = 7;

bool has_changed(const OnnxFile& file, const OnnxGraph::Node& node) {
  const auto* row = std::ranges::find(changed_operators, node.op, &SameMeaning::op);
  if (row != std::end(changed_operators)) {
    return file.opset < row->first || file.opset > row->last;
  }
  return file.opset > 0 && file.opset < first_whole_opset &&
         !file.types.contains(node.outputs.back());
}

/// Before opset 13, these work on all axes from theirs on.
bool flattens(const std::string& op, int64_t opset) {
  return opset < 13 && (op == "Softmax" || op == "LogSoftmax" || op == "Hardmax");
}

class StandIn {
 public:
  StandIn(const OnnxFile& file, OnnxGraph::Node node) : node_(std::move(node)), opset_(file.opset) {
    if (has_changed(file, node_)) {
      raise<armnn::ParseException>("it has {} in the form of opset {}", node_.op, opset_);
    }
    for (const std::string& name : node_.inputs) {
      if (const auto found = file.constants.find(name); found != file.constants.end()) {
        constants_[name] = std::make_shared<Tensor>(found->second);
      } else if (file.types.contains(name) && file.types.at(name).shape.rank() == 0) {
        scalars_.insert(name);
      }
    }
  }

  /// Its constants are its own, since they may be of any type.
  bool has_slot_for(const std::string& name) const {
    return !name.empty() && !constants_.contains(name);
  }

  Values operator()(const Site& site) const {
    Values operands;
    size_t slot = 0;
    for (const std::string& name : node_.inputs) {
      Value& value = operands.emplace_back();
      if (has_slot_for(name)) {
        value = site.operands[slot++];
        // A slot gives a scalar one dimension.
        value = scalars_.contains(name) ? site.op("Reshape", {value, site.list({})}) : value;
      } else if (!name.empty()) {
        value = site.graph.constant(*constants_.at(name), std::nullopt, constants_.at(name));
      }
    }
    if (flattens(node_.op, opset_)) {
      const Value rows = site.op("Flatten", operands, node_.attributes);
      return {site.op("Reshape", {site.op(node_.op, {rows}), site.op("Shape", operands)})};
    }
    return site.graph.op(node_.op, operands, node_.attributes, node_.outputs.size());
  }

 private:
  OnnxGraph::Node node_;
  int64_t opset_;
  std::map<std::string, std::shared_ptr<const Tensor>> constants_;
  std::set<std::string> scalars_;
};

}  // namespace

void add_stand_in(OnnxTensors& tensors, const OnnxGraph::Node& node) {
  const StandIn definition(tensors.file, node);
  std::vector<armnn::IOutputSlot*> sources;
  for (const std::string& name : node.inputs) {
    if (definition.has_slot_for(name)) {
      sources.push_back(&tensors.source(name));
    }
  }
  const armnn::StandInDescriptor slots(sources.size(), node.outputs.size());
  Layer& layer = *tensors.network.add({armnn::LayerType::StandIn, slots}, node.name.c_str(),
                                      slots.m_NumInputs, slots.m_NumOutputs, definition);
  for (InputSlot& slot : layer.inputs) {
    sources[slot.index]->Connect(slot);
  }
  for (OutputSlot& slot : layer.outputs) {
    const std::string& name = node.outputs[slot.index];
    tensors.slots[name] = &slot;
    if (const auto type = tensors.file.types.find(name); type != tensors.file.types.end()) {
      slot.info = plain_info(type->second);
    }
  }
}

}  // namespace ulna::compat
