// Writes a network as a `.armnn` file.

#include <armnnSerializer/ISerializer.hpp>
#include <bit>
#include <map>

#include "file_schema.hpp"
#include "file_tables.hpp"
#include "model_writer.hpp"
#include "network.hpp"

namespace ulna::compat::file {
namespace {

using flatbuffers::FlatBufferBuilder;
using Offset = TableWriter::Offset;

class FieldWriter final : public Fields {
 public:
  explicit FieldWriter(FlatBufferBuilder& builder) : builder_(builder), table_(builder) {}

  Offset finish() { return table_.finish(); }

 private:
  void field(uint32_t& value, uint32_t) override { table_.value(next_++, value); }
  void field(int32_t& value, int32_t) override { table_.value(next_++, value); }
  void field(uint8_t& value, uint8_t) override { table_.value(next_++, value); }
  void field(float& value, float) override { table_.value(next_++, value); }
  void field(Sizes& values) override { table_.list(next_++, values); }
  void field(std::vector<int32_t>& values) override { table_.list(next_++, values); }

  void field(std::vector<Sizes>& rows) override {
    std::vector<Offset> tables;
    tables.reserve(rows.size());
    for (const Sizes& row : rows) {
      tables.push_back(TableWriter(builder_).list(0, row).finish());
    }
    table_.list(next_++, tables);
  }

  void table(const std::function<void(Fields&)>& transfer) override {
    FieldWriter inner(builder_);
    transfer(inner);
    table_.offset(next_++, inner.finish());
  }

  FlatBufferBuilder& builder_;
  TableWriter table_;
  int next_ = 0;
};

class NetworkWriter {
 public:
  flatbuffers::DetachedBuffer write(const Layers& layers) {
    std::vector<Offset> tables;
    std::vector<int32_t> input_ids;
    std::vector<int32_t> output_ids;
    for (const Layer* layer : in_order(layers)) {
      indices_[layer] = tables.size();
      tables.push_back(write_layer(*layer));
      if (layer->binding) {
        (layer->inputs.empty() ? input_ids : output_ids).push_back(*layer->binding);
      }
    }
    const Offset current = table()
                               .value(versions::binding_ids, 1)
                               .value(versions::weights_layout, 1)
                               .value(versions::weights_in_slots, 1)
                               .finish();
    builder_.Finish(table()
                        .list(graph::layers, tables)
                        .list(graph::input_ids, input_ids)
                        .list(graph::output_ids, output_ids)
                        .offset(graph::versions, current)
                        .finish(),
                    identifier);
    return builder_.Release();
  }

 private:
  TableWriter table() { return TableWriter(builder_); }

  Offset write_layer(const Layer& source) {
    const LayerFormat& format = format_of(source.GetType());
    Offset common = write_base(source, format);
    if (source.binding) {
      common =
          table().offset(bindable::base, common).value(bindable::binding, *source.binding).finish();
    }
    TableWriter own = table();
    own.offset(layer::base, common);
    if (format.transfer != nullptr) {
      FieldWriter fields(builder_);
      format.transfer(fields, &source.GetParameters());
      own.offset(layer::descriptor, fields.finish());
    }
    TableWriter apart = table();
    for (size_t i = 0; i < source.constants.size(); ++i) {
      if (source.constants[i] != nullptr) {
        (format.constants_table ? apart : own)
            .offset(format.constant_fields[i], write_constant(*source.constants[i]));
      }
    }
    if (format.constants_table) {
      own.offset(*format.constants_table, apart.finish());
    }
    return table()
        .value(any_layer::tag, format.tag)
        .offset(any_layer::layer, own.finish())
        .finish();
  }

  Offset write_base(const Layer& layer, const LayerFormat& format) {
    std::vector<Offset> inputs;
    for (const InputSlot& slot : layer.inputs) {
      TableWriter input = table();
      input.value(input_slot::index, slot.index)
          .value(input_slot::source, Source{indices_.at(&slot.source->owner), slot.source->index});
      if (slot.own_info) {
        input.value<uint8_t>(input_slot::has_own_info, 1)
            .offset(input_slot::own_info, write_info(*slot.own_info));
      }
      inputs.push_back(input.finish());
    }
    std::vector<Offset> outputs;
    for (const OutputSlot& slot : layer.outputs) {
      outputs.push_back(table()
                            .value(output_slot::index, slot.index)
                            .offset(output_slot::info, write_info(slot.GetTensorInfo()))
                            .finish());
    }
    return table()
        .value(base::index, indices_.at(&layer))
        .offset(base::name, builder_.CreateString(layer.name).Union())
        .value(base::type_number, format.type_number)
        .list(base::inputs, inputs)
        .list(base::outputs, outputs)
        .finish();
  }

  Offset write_info(const armnn::TensorInfo& tensor) {
    const auto type = std::find(data_types.rbegin(), data_types.rend(), tensor.GetDataType());
    const auto kind = is_complete(tensor.GetShape()) ? tensor.GetShape().GetDimensionality()
                                                     : armnn::Dimensionality::NotSpecified;
    TableWriter writer = table();
    writer.list(info::sizes, sizes_of(tensor.GetShape()))
        .value<uint8_t>(info::type, data_types.rend() - type - 1)
        .value(info::scale, tensor.GetQuantizationScale())
        .value(info::offset, tensor.GetQuantizationOffset())
        .value(info::dimensionality, static_cast<uint32_t>(kind));
    if (tensor.GetQuantizationDim()) {
      writer.list(info::scales, tensor.GetQuantizationScales())
          .value(info::axis, tensor.GetQuantizationDim().value());
    }
    return writer.finish();
  }

  Offset write_constant(const armnn::ConstTensorHandle& tensor) {
    const TensorType type = type_of(tensor.GetTensorInfo());
    const size_t size = size_of(type.dtype);
    // Room for the tables that follow the last constant.
    constexpr size_t margin = 64 << 20;
    if (builder_.GetSize() + type.byte_size() > FLATBUFFERS_MAX_BUFFER_SIZE - margin) {
      throw armnn::InvalidArgumentException("a .armnn file cannot hold 2 GiB");
    }
    // Arm NN reads the elements in place, so they are aligned. A vector counts them, not its bytes.
    builder_.PreAlign(type.byte_size(), std::max(size, sizeof(flatbuffers::uoffset_t)));
    builder_.PushBytes(static_cast<const uint8_t*>(tensor.Map()), type.byte_size());
    const Offset elements = builder_.PushElement<flatbuffers::uoffset_t>(type.shape.count());
    return table()
        .offset(constant::data, table().offset(0, elements).finish())
        .value<uint8_t>(constant::width, std::bit_width(size))
        .offset(constant::info, write_info(tensor.GetTensorInfo()))
        .finish();
  }

  FlatBufferBuilder builder_;
  std::map<const Layer*, uint32_t> indices_;
};

class Serializer final : public armnnSerializer::ISerializer {
  /// Writing the model checks the layers, and works out the shapes that they lack.
  void Serialize(const armnn::INetwork& network) override {
    file_ = {};
    std::string reason;
    const Layers* detailed = network_of(network).detailed_layers(reason);
    if (detailed == nullptr) {
      not_covered(format("serialising this parsed model ({})", reason));
    }
    for (const Layer& layer : *detailed) {
      if (layer.is(armnn::LayerType::StandIn)) {
        not_covered(format("serialising '{}', whose operator has no layer,", layer.label()));
      }
    }
    Layers layers = copy_of(*detailed);
    translating_errors<armnn::LayerValidationException>([&] { write_model(layers, {}); });
    file_ = NetworkWriter().write(layers);
  }

  bool SaveSerializedToStream(std::ostream& stream) override {
    return file_.size() > 0 &&
           stream.write(reinterpret_cast<const char*>(file_.data()), file_.size()).flush();
  }

  flatbuffers::DetachedBuffer file_;
};

}  // namespace
}  // namespace ulna::compat::file

armnnSerializer::ISerializer* armnnSerializer::ISerializer::CreateRaw() {
  return new ulna::compat::file::Serializer();
}
