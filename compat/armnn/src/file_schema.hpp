#pragma once

// The `.armnn` format, a FlatBuffer. Each enum has the numbers of one table's fields.
// file_descriptors.hpp has those of the descriptors, and file_layers.cpp the layers.

#include <armnn/INetwork.hpp>
#include <array>
#include <span>

#include "conversions.hpp"

namespace ulna::compat::file {

/// It is written but not required, since Arm NN itself leaves it out.
constexpr const char* identifier = "ARMN";

namespace graph {
enum { layers, input_ids, output_ids, versions };
}
/// Each is 1 in today's files. Before `weights_layout`, depthwise weights were [M, C, H, W].
namespace versions {
enum { binding_ids, weights_layout, weights_in_slots };
}
namespace any_layer {
enum { tag, layer };
}
/// The table of any type of layer. Its constants follow, in place of a descriptor if it has none.
namespace layer {
enum { base, descriptor };
}
/// What an input or output has as its `base`.
namespace bindable {
enum { base, binding };
}
namespace base {
enum { index, name, type_number, inputs, outputs };
}
namespace input_slot {
enum { index, source, has_own_info, own_info };
}
namespace output_slot {
enum { index, info };
}
namespace info {
enum { sizes, type, scale, offset, scales, axis, dimensionality, are_specified };
}
/// The elements are the first field of `data`, as integers of 2^(width - 1) bytes.
namespace constant {
enum { info, width, data };
}

/// A struct, and not a table. `layer` is the `index` of a base.
struct Source {
  uint32_t layer;
  uint32_t slot;
};

/// By their numbers. The later of two equal ones is the one that is written.
constexpr std::array data_types{
    armnn::DataType::Float16,  armnn::DataType::Float32,  armnn::DataType::QAsymmU8,
    armnn::DataType::Signed32, armnn::DataType::Boolean,  armnn::DataType::QSymmS16,
    armnn::DataType::QAsymmU8, armnn::DataType::QSymmS16, armnn::DataType::QAsymmS8,
    armnn::DataType::QSymmS8,  armnn::DataType::Signed64};

/// A descriptor's table, being read or written. Each call is for its next field, and either fills
/// the variable or stores it. `absent` is the value of a field that a file leaves out.
class Fields {
 public:
  virtual void field(uint32_t& value, uint32_t absent = 0) = 0;
  virtual void field(int32_t& value, int32_t absent = 0) = 0;
  virtual void field(uint8_t& value, uint8_t absent = 0) = 0;
  virtual void field(float& value, float absent = 0) = 0;
  virtual void field(Sizes& values) = 0;
  virtual void field(std::vector<int32_t>& values) = 0;
  /// A list of tables, each with a list as its only field.
  virtual void field(std::vector<Sizes>& rows) = 0;
  virtual void table(const std::function<void(Fields& inner)>& transfer) = 0;

 protected:
  ~Fields() = default;
};

/// All that a file has on a layer, but for its connections.
struct StoredLayer {
  const char* name;
  std::unique_ptr<armnn::BaseDescriptor> descriptor;
  /// In the order of `LayerFormat::constant_fields`.
  std::vector<std::optional<armnn::ConstTensor>> constants;
  size_t input_count;
  std::vector<armnn::TensorInfo> outputs;
  bool has_old_weights_layout;
};

struct LayerFormat {
  /// Nothing for a layer of old files, which is read as a later one.
  std::optional<armnn::LayerType> type;
  /// A file has both, in `any_layer` and in `base`.
  uint8_t tag;
  uint32_t type_number;
  /// Null for an input or output.
  armnn::IConnectableLayer* (*add)(armnn::INetwork& network, const StoredLayer& layer) = nullptr;
  /// Transfers a copy of the descriptor, or a new one for null. Null itself if there is none.
  std::unique_ptr<armnn::BaseDescriptor> (*transfer)(Fields& fields,
                                                     const armnn::BaseDescriptor* given) = nullptr;
  /// The field of each of the layer's constants.
  std::span<const uint8_t> constant_fields{};
  /// Where those are fields of a table of their own: its field.
  std::optional<int> constants_table{};
};

/// These throw if the format, or Ulna, lacks the layer.
const LayerFormat& format_with_tag(uint8_t tag);
const LayerFormat& format_of(armnn::LayerType type);

}  // namespace ulna::compat::file
