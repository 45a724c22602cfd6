// Reads a `.armnn` file into a network. What the layers mean is checked when that is optimised.

#include <armnnDeserializer/IDeserializer.hpp>
#include <limits>
#include <map>

#include "../armnn_model.hpp"
#include "file_schema.hpp"
#include "file_tables.hpp"
#include "model_writer.hpp"
#include "network.hpp"

namespace ulna::compat::file {
namespace {

using armnn::ParseException;

/// The offset of its root, and a table with its list of fields.
constexpr size_t smallest_file = 12;

/// So that the product of two fits in 64 bits.
uint32_t checked_size(uint32_t size) {
  if (size > std::numeric_limits<int32_t>::max()) {
    raise<ParseException>("the size {} is too large", size);
  }
  return size;
}

Sizes read_sizes(const TableReader& table, int field) {
  Sizes sizes = table.list<uint32_t>(field);
  std::ranges::for_each(sizes, checked_size);
  return sizes;
}

class FieldReader final : public Fields {
 public:
  explicit FieldReader(const TableReader& table) : table_(table) {}

 private:
  void field(uint32_t& value, uint32_t absent) override {
    value = checked_size(table_.value(next_++, absent));
  }
  void field(int32_t& value, int32_t absent) override { value = table_.value(next_++, absent); }
  void field(uint8_t& value, uint8_t absent) override { value = table_.value(next_++, absent); }
  void field(float& value, float absent) override { value = table_.value(next_++, absent); }
  void field(Sizes& values) override { values = read_sizes(table_, next_++); }
  void field(std::vector<int32_t>& values) override { values = table_.list<int32_t>(next_++); }

  void field(std::vector<Sizes>& rows) override {
    rows.clear();
    for (const TableReader& row : table_.tables(next_++)) {
      rows.push_back(read_sizes(row, 0));
    }
  }

  void table(const std::function<void(Fields&)>& transfer) override {
    FieldReader inner(table_.table(next_++));
    transfer(inner);
  }

  TableReader table_;
  int next_ = 0;
};

armnn::TensorShape read_shape(const TableReader& table) {
  using armnn::Dimensionality;
  const auto kind = static_cast<Dimensionality>(table.value<int32_t>(info::dimensionality, 1));
  const Sizes sizes = read_sizes(table, info::sizes);
  if (kind == Dimensionality::Scalar) {
    return armnn::TensorShape(kind);
  }
  // Arm NN writes a 0 for a size that is not specified, and has no empty tensors.
  if (kind != Dimensionality::Specified || sizes.empty() || std::ranges::count(sizes, 0) > 0) {
    return armnn::TensorShape(Dimensionality::NotSpecified);
  }
  return shape_with(sizes);
}

armnn::TensorInfo read_info(const TableReader& table) {
  const auto number = table.value<uint8_t>(info::type);
  if (!table || number >= data_types.size()) {
    throw ParseException("a tensor has no type that Ulna knows");
  }
  const armnn::TensorShape shape = read_shape(table);
  if (const auto scales = table.list<float>(info::scales); !scales.empty()) {
    return {shape, data_types[number], scales, checked_size(table.value<uint32_t>(info::axis))};
  }
  return {shape, data_types[number], table.value(info::scale, 1.0F),
          table.value<int32_t>(info::offset)};
}

/// It points into the file.
std::optional<armnn::ConstTensor> read_constant(const TableReader& table) {
  if (!table) {
    return std::nullopt;
  }
  armnn::TensorInfo info = read_info(table.table(constant::info));
  info.SetConstant();
  // 20.08 leaves the width out for QAsymmS8.
  const int width = std::max<int>(table.value<uint8_t>(constant::width), 1);
  verify(width <= 4);
  const std::string_view bytes = table.table(constant::data).bytes(0, size_t{1} << (width - 1));
  if (bytes.size() != type_of(info).byte_size()) {
    raise<ParseException>("a constant of {} has {} bytes", to_string(type_of(info)), bytes.size());
  }
  return armnn::ConstTensor(info, static_cast<const void*>(bytes.data()));
}

class NetworkReader {
 public:
  NetworkReader(std::string_view file, const Limits& limits, Network& network) : network_(network) {
    if (file.size() < smallest_file || file.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) {
      throw ParseException("this is not a .armnn file");
    }
    Buffer buffer(file);
    verify(buffer.verifier.VerifyOffset(0) != 0);
    const TableReader root(buffer, flatbuffers::GetRoot<flatbuffers::Table>(file.data()));
    has_old_weights_layout_ =
        root.table(graph::versions).value<uint32_t>(versions::weights_layout) == 0;
    const std::vector<TableReader> layers = root.tables(graph::layers);
    if (layers.empty()) {
      throw ParseException("the file has no layers, or is not a .armnn file");
    }
    if (std::ssize(layers) > limits.nodes) {
      raise<ParseException>("its {} layers are more than the limit of {}", layers.size(),
                            limits.nodes);
    }
    for (size_t i = 0; i < layers.size(); ++i) {
      try {
        read_layer(layers[i]);
      } catch (const std::runtime_error& error) {
        raise<ParseException>("layer {} of the file: {}", i, error.what());
      }
    }
    connect();
  }

 private:
  void read_layer(const TableReader& any) {
    const LayerFormat& format = format_with_tag(any.value<uint8_t>(any_layer::tag));
    const TableReader table = any.table(any_layer::layer);
    const TableReader outer = table.table(layer::base);
    const TableReader common = format.add != nullptr ? outer : outer.table(bindable::base);
    const std::string name(common.bytes(base::name));
    const std::vector<TableReader> inputs = common.tables(base::inputs);
    StoredLayer stored{name.c_str(), {}, {}, inputs.size(), {}, has_old_weights_layout_};
    for (const TableReader& slot : common.tables(base::outputs)) {
      verify(slot.value<uint32_t>(output_slot::index) == stored.outputs.size());
      stored.outputs.push_back(read_info(slot.table(output_slot::info)));
      stored.outputs.back().SetConstant(format.type == armnn::LayerType::Constant);
    }
    armnn::IConnectableLayer* layer = format.add != nullptr
                                          ? add_computing(format, table, stored)
                                          : add_bindable(format, outer, stored.name);
    if (layer->GetNumOutputSlots() != stored.outputs.size()) {
      raise<ParseException>("it has {} outputs, not {}", stored.outputs.size(),
                            layer->GetNumOutputSlots());
    }
    for (unsigned int slot = 0; slot < stored.outputs.size(); ++slot) {
      layer->GetOutputSlot(slot).SetTensorInfo(stored.outputs[slot]);
    }
    for (const TableReader& slot : inputs) {
      read_input(slot, layer->GetInputSlot(slot.value<uint32_t>(input_slot::index)));
    }
    verify(layers_.emplace(common.value<uint32_t>(base::index), layer).second);
  }

  armnn::IConnectableLayer* add_computing(const LayerFormat& format, const TableReader& table,
                                          StoredLayer& stored) {
    if (format.transfer != nullptr) {
      FieldReader fields(table.table(layer::descriptor));
      stored.descriptor = format.transfer(fields, nullptr);
    }
    const TableReader holder =
        format.constants_table ? table.table(*format.constants_table) : table;
    for (const uint8_t field : format.constant_fields) {
      stored.constants.push_back(read_constant(holder.table(field)));
    }
    return format.add(network_, stored);
  }

  armnn::IConnectableLayer* add_bindable(const LayerFormat& format, const TableReader& table,
                                         const char* name) {
    const auto id = table.value<int32_t>(bindable::binding);
    return format.type == armnn::LayerType::Input ? network_.AddInputLayer(id, name)
                                                  : network_.AddOutputLayer(id, name);
  }

  void read_input(const TableReader& table, armnn::IInputSlot& slot) {
    constexpr uint32_t nowhere = std::numeric_limits<uint32_t>::max();
    connections_.emplace_back(table.value(input_slot::source, Source{nowhere, 0}), &slot);
    if (table.value<uint8_t>(input_slot::has_own_info) != 0) {
      slot.SetTensorInfo(read_info(table.table(input_slot::own_info)));
    }
  }

  void connect() const {
    for (const auto& [source, slot] : connections_) {
      const auto found = layers_.find(source.layer);
      if (found == layers_.end() || source.slot >= found->second->GetNumOutputSlots() ||
          slot->GetConnection() != nullptr) {
        raise<ParseException>("input slot {} of '{}' has no one source", slot->GetSlotIndex(),
                              slot->GetOwningIConnectableLayer().GetName());
      }
      found->second->GetOutputSlot(source.slot).Connect(*slot);
    }
  }

  Network& network_;
  bool has_old_weights_layout_;
  std::map<uint32_t, armnn::IConnectableLayer*> layers_;
  std::vector<std::pair<Source, armnn::IInputSlot*>> connections_;
};

class Deserializer final : public armnnDeserializer::IDeserializer {
  using Binding = armnnDeserializer::BindingPointInfo;
  using Bindings = std::map<std::string, Binding>;

  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<uint8_t>& contents) override {
    return read({reinterpret_cast<const char*>(contents.data()), contents.size()});
  }

  armnn::INetworkPtr CreateNetworkFromBinary(std::istream& contents) override try {
    if (!contents) {
      throw ParseException("the stream has failed; its file may be missing");
    }
    constexpr size_t chunk = 1 << 16;
    std::string file;
    while (file.size() < FLATBUFFERS_MAX_BUFFER_SIZE) {
      const size_t size = file.size();
      file.resize(size + chunk);
      file.resize(size + contents.rdbuf()->sgetn(&file[size], chunk));
      if (file.size() == size) {
        break;
      }
    }
    return read(file);
  } catch (const std::ios_base::failure& error) {
    raise<ParseException>("the stream cannot be read: {}", error.what());
  }

  Binding GetNetworkInputBindingInfo(unsigned int, const std::string& name) const override {
    return find(inputs_, name);
  }
  Binding GetNetworkOutputBindingInfo(unsigned int, const std::string& name) const override {
    return find(outputs_, name);
  }

  static Binding find(const Bindings& bindings, const std::string& name) {
    const auto found = bindings.find(name);
    if (found == bindings.end()) {
      raise<ParseException>("there is no such binding as '{}'", name);
    }
    return found->second;
  }

  armnn::INetworkPtr read(std::string_view file) {
    inputs_.clear();
    outputs_.clear();
    armnn::INetworkPtr network = armnn::INetwork::Create();
    const NetworkReader reader(file, {}, network_of(network.get()));
    for (const Layer& layer : network_of(*network).layers) {
      if (layer.binding && layer.inputs.empty()) {
        inputs_.insert({layer.name, {*layer.binding, layer.outputs[0].GetTensorInfo()}});
      } else if (layer.binding) {
        outputs_.insert({layer.name, {*layer.binding, layer.inputs[0].GetTensorInfo()}});
      }
    }
    return network;
  }

  Bindings inputs_;
  Bindings outputs_;
};

}  // namespace
}  // namespace ulna::compat::file

ulna::Model ulna::compat::read_armnn_model(std::string_view file, const ModelOptions& options) {
  Network network;
  const file::NetworkReader reader(file, options.limits, network);
  return translating_errors<armnn::LayerValidationException>(
      [&] { return write_model(network.layers, {.model = options, .names_ports = true}).model; });
}

armnnDeserializer::IDeserializer* armnnDeserializer::IDeserializer::CreateRaw() {
  return new ulna::compat::file::Deserializer();
}
