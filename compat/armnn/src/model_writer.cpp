#include "model_writer.hpp"

#include <algorithm>
#include <set>

namespace ulna::compat {
namespace {

using armnn::LayerValidationException;

Integers without_ones(const Shape& shape) {
  Integers sizes = integers(shape);
  std::erase(sizes, 1);
  return sizes;
}

Value with_shape(const Site& site, const Value& value, const armnn::TensorShape& declared) {
  const Shape shape = type_of(value).shape;
  if (!is_complete(declared) || shape == to_ulna(declared)) {
    return value;
  }
  if (without_ones(shape) != without_ones(to_ulna(declared))) {
    raise<LayerValidationException>("its result has the shape {}, but its TensorInfo says {}",
                                    to_string(shape), to_string(to_ulna(declared)));
  }
  return site.graph.reshape(value, integers(to_ulna(declared)));
}

bool is_same(const std::optional<Quantization>& a, const std::optional<Quantization>& b) {
  return a && b ? a->scales == b->scales && a->zero_points == b->zero_points : !a && !b;
}

/// The value as its slot says that it is stored.
Value stored(const Site& site, const Value& result, const std::optional<armnn::TensorInfo>& info) {
  if (!info || !result.type()) {
    return result;
  }
  Value value = with_shape(site, result, info->GetShape());
  const DataType dtype = to_ulna(info->GetDataType());
  const std::optional<Quantization> quantization = quantization_of(*info);
  if (type_of(value).dtype == dtype && is_same(value.quantization(), quantization)) {
    return value;
  }
  return quantization ? site.graph.quantize(site.real(value), dtype, *quantization)
                      : site.cast(site.real(value), dtype);
}

class Writer {
 public:
  explicit Writer(const WriteOptions& options)
      : with_probes_(options.with_probes),
        names_ports_(options.names_ports),
        graph_(options.model) {}

  void write(const Layer& layer) {
    graph_.set_layer_name(layer.label());
    if (!layer.binding) {
      write_computing(layer);
    } else if (layer.inputs.empty()) {
      write_input(layer.outputs[0], *layer.binding);
    } else {
      write_output(layer.inputs[0], *layer.binding);
    }
    if (with_probes_) {
      std::ranges::for_each(layer.outputs, [&](const OutputSlot& slot) { add_probe(slot); });
    }
  }

  void complete_info(OutputSlot& slot) const {
    const auto found = values_.find(&slot);
    // A StandIn has the TensorInfos that Arm NN can have for its results.
    if (found == values_.end() || !found->second.type() ||
        slot.owner.is(armnn::LayerType::StandIn)) {
      return;
    }
    const Value& value = found->second;
    if (!slot.info) {
      slot.info = to_armnn(type_of(value), value.quantization());
    } else if (!is_complete(slot.info->GetShape())) {
      slot.info->SetShape(to_armnn(type_of(value).shape));
    }
  }

  BoundModel finish() const { return {graph_.build(), inputs_, outputs_, probes_}; }

 private:
  std::string port_name(const Layer& layer, const char* side, armnn::LayerBindingId id) {
    const bool is_named =
        names_ports_ && !layer.name.empty() && port_names_.insert(layer.name).second;
    return is_named ? layer.name : format("{} {}", side, id);
  }

  void write_input(const OutputSlot& slot, armnn::LayerBindingId id) {
    const armnn::TensorInfo& info = slot.GetTensorInfo();
    if (!is_complete(info.GetShape())) {
      throw LayerValidationException("an input needs a TensorInfo with a whole shape");
    }
    inputs_.push_back({id, info, port_name(slot.owner, "input", id), type_of(info)});
    values_[&slot] = graph_.input(inputs_.back().name, type_of(info), quantization_of(info));
  }

  void write_output(const InputSlot& source, armnn::LayerBindingId id) {
    const Value value = operand(source);
    const bool is_declared = is_complete(source.GetTensorInfo().GetShape());
    const TensorType type = is_declared ? type_of(source.GetTensorInfo()) : type_of(value);
    const armnn::TensorInfo info =
        is_declared ? source.GetTensorInfo() : to_armnn(type, value.quantization());
    outputs_.push_back({id, info, port_name(source.owner, "output", id), type});
    graph_.output(outputs_.back().name, value);
  }

  void write_computing(const Layer& layer) {
    Site site{graph_, {}, {}};
    for (const InputSlot& slot : layer.inputs) {
      site.operands.push_back(operand(slot));
    }
    for (const Constant& constant : layer.constants) {
      site.operands.push_back(constant ? shared(constant) : Value());
    }
    for (const OutputSlot& slot : layer.outputs) {
      site.outputs.push_back(slot.info);
    }
    const Values results = layer.definition(site);
    for (const OutputSlot& slot : layer.outputs) {
      const Value& result = results.at(slot.index);
      values_[&slot] = slot.readers.empty() ? result : stored(site, result, slot.info);
    }
  }

  Value operand(const InputSlot& slot) {
    const Value& value = values_.at(slot.source);
    if (!slot.own_info || !is_complete(slot.own_info->GetShape())) {
      return value;
    }
    const Value reshaped = graph_.reshape(value, integers(to_ulna(slot.own_info->GetShape())));
    return stored({graph_, {}, {}}, reshaped, slot.own_info);
  }

  /// The model keeps the layer's copy alive, so it needs none of its own.
  Value shared(const Constant& constant) {
    const armnn::TensorInfo& info = constant->GetTensorInfo();
    const TensorType type = type_of(info);
    return graph_.constant({type.dtype, type.shape, constant->Map()}, quantization_of(info),
                           constant);
  }

  void add_probe(const OutputSlot& slot) {
    if (slot.owner.binding || !slot.readers.empty()) {
      const std::string name = format("probe {}:{}", slot.owner.guid, slot.index);
      graph_.set_layer_name(name);
      graph_.op("Identity", {values_.at(&slot)});
      probes_[name] = {slot.owner.guid, slot.index};
    }
  }

  bool with_probes_;
  bool names_ports_;
  std::set<std::string> port_names_;
  GraphBuilder graph_;
  std::map<const OutputSlot*, Value> values_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::map<std::string, SlotId, std::less<>> probes_;
};

}  // namespace

BoundModel write_model(Layers& layers, const WriteOptions& options) {
  check_connected(layers);
  Writer writer(options);
  for (const Layer* layer : in_order(layers)) {
    try {
      writer.write(*layer);
    } catch (const armnn::UnimplementedException&) {
      throw;
    } catch (const std::exception& error) {
      raise<LayerValidationException>("'{}': {}", layer->label(), error.what());
    }
  }
  for (Layer& layer : layers) {
    std::ranges::for_each(layer.outputs, [&](OutputSlot& slot) { writer.complete_info(slot); });
  }
  return writer.finish();
}

}  // namespace ulna::compat
