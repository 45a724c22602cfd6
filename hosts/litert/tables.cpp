#include "hosts/litert/tables.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "hosts/litert/parameters.hpp"

namespace ulna::litert {
namespace {

using flatbuffers::Offset;

constexpr uint32_t schema_version = 3;

schema::TensorType type_in_file(host::Type type) {
  using enum schema::TensorType;
  // By the host's numbers, which start at 1.
  constexpr schema::TensorType types[] = {
      FLOAT32,   INT32,  UINT8,   INT64,   STRING,     BOOL,   INT16,
      COMPLEX64, INT8,   FLOAT16, FLOAT64, COMPLEX128, UINT64, RESOURCE,
      VARIANT,   UINT32, UINT16,  INT4,    BFLOAT16,   INT2,   UINT4};
  const size_t position = static_cast<size_t>(type) - 1;
  return position < std::size(types) ? types[position] : static_cast<schema::TensorType>(-1);
}

class TableWriter {
 public:
  explicit TableWriter(const host::Context& context)
      : host_tensors_(context.tensors, context.tensor_count) {}

  Tables write(std::span<const Operation> operations, std::span<const int> outputs) {
    find_ports(operations, outputs);
    for (const Operation& operation : operations) {
      write_operator(operation);
    }
    const auto inputs_list = write_indices(tables_.inputs);
    const auto outputs_list = write_indices(tables_.outputs);
    const auto subgraph = CreateSubGraph(builder_, builder_.CreateVector(tensors_), inputs_list,
                                         outputs_list, builder_.CreateVector(operators_));
    FinishModelBuffer(builder_, CreateModel(builder_, schema_version, builder_.CreateVector(codes_),
                                            builder_.CreateVector(&subgraph, 1)));
    tables_.file = builder_.Release();
    return std::move(tables_);
  }

 private:
  bool is_constant(int index) const {
    return host_tensors_[index].allocation == host::Allocation::constant;
  }

  void find_ports(std::span<const Operation> operations, std::span<const int> outputs) {
    tables_.outputs.assign(outputs.begin(), outputs.end());
    std::set<int> seen{host::no_tensor};
    for (const Operation& operation : operations) {
      for (const int index : operation.inputs) {
        if (seen.insert(index).second && !is_constant(index)) {
          tables_.inputs.push_back(index);
          if (host_tensors_[index].is_variable) {
            tables_.outputs.push_back(index);
          }
        }
      }
      seen.insert(operation.outputs.begin(), operation.outputs.end());
    }
  }

  std::string_view obstacle_to(const Operation& operation, bool knows_options) const {
    const auto is_resource = [&](int index) {
      return index != host::no_tensor && host_tensors_[index].type == host::Type::resource;
    };
    if (std::ranges::any_of(operation.inputs, is_resource) ||
        std::ranges::any_of(operation.outputs, is_resource)) {
      return "LiteRT keeps the resources, which its subgraphs share";
    }
    return knows_options ? "" : "the delegate does not take this operator's options";
  }

  void write_operator(const Operation& operation) {
    const std::optional<OptionsTable> known = write_options(builder_, operation);
    const OptionsTable options = known.value_or(OptionsTable());
    tables_.obstacles.push_back(obstacle_to(operation, known.has_value()));
    const auto code =
        tables_.obstacles.back().empty() ? operation.code : schema::BuiltinOperator::DELEGATE;
    codes_.push_back(schema::CreateOperatorCode(builder_, 0, write_text(operation.custom_name),
                                                static_cast<int32_t>(code)));
    const auto inputs = write_indices(operation.inputs);
    const auto outputs = write_indices(operation.outputs);
    const auto intermediates = write_indices(operation.intermediates);
    const auto custom_options = write_list(operation.custom_options);

    schema::OperatorBuilder table(builder_);
    table.add_opcode_index(codes_.size() - 1);
    table.add_inputs(inputs);
    table.add_outputs(outputs);
    table.add_intermediates(intermediates);
    table.add_custom_options(custom_options);
    table.add_builtin_options_type(options.first_tag);
    table.add_builtin_options(options.first);
    table.add_builtin_options_2_type(options.second_tag);
    table.add_builtin_options_2(options.second);
    operators_.push_back(table.Finish());
  }

  Offset<flatbuffers::String> write_text(std::string_view text) {
    return builder_.CreateString(text.data(), text.size());
  }

  template <class T>
  Offset<flatbuffers::Vector<T>> write_list(std::span<const T> list) {
    return list.empty() ? 0 : builder_.CreateVector(list.data(), list.size());
  }

  Offset<flatbuffers::Vector<int32_t>> write_indices(std::span<const int> host_indices) {
    std::vector<int32_t> indices;
    for (const int index : host_indices) {
      indices.push_back(number_of(index));
    }
    return builder_.CreateVector(indices);
  }

  /// Tensors are written, and numbered anew, as they are first named.
  int32_t number_of(int index) {
    if (index == host::no_tensor) {
      return index;
    }
    const auto [entry, is_new] = numbers_.try_emplace(index, tensors_.size());
    if (is_new) {
      tensors_.emplace_back();
      const Offset<schema::Tensor> table = write_tensor(index);
      tensors_[entry->second] = table;
    }
    return entry->second;
  }

  Offset<schema::Tensor> write_tensor(int index) {
    const host::Tensor& tensor = host_tensors_[index];
    const auto shape = write_list(items(tensor.dims));
    const auto signature = write_list(items(tensor.signature));
    const auto name = write_text(tensor.name != nullptr ? tensor.name : "");
    const auto quantization = write_quantization(tensor);
    const auto sparsity = tensor.sparsity != nullptr ? write_sparsity(*tensor.sparsity) : 0;

    schema::TensorBuilder table(builder_);
    table.add_type(type_in_file(tensor.type));
    table.add_shape(shape);
    table.add_shape_signature(signature);
    table.add_has_rank(true);
    table.add_name(name);
    table.add_quantization(quantization);
    table.add_sparsity(sparsity);
    table.add_is_variable(tensor.is_variable);
    if (is_constant(index)) {
      tables_.weights.emplace_back(static_cast<const std::byte*>(tensor.data), tensor.bytes);
      table.add_external_buffer(tables_.weights.size());
    }
    return table.Finish();
  }

  Offset<schema::QuantizationParameters> write_quantization(const host::Tensor& tensor) {
    using Details = schema::QuantizationDetails;
    switch (tensor.quantization_kind) {
      case host::QuantizationKind::none:
        return 0;
      case host::QuantizationKind::affine: {
        const auto& affine = *static_cast<const host::AffineQuantization*>(tensor.quantization);
        const std::span<const int> narrow = items(affine.zero_points);
        const std::vector<int64_t> zero_points(narrow.begin(), narrow.end());
        const auto scales = write_list(items(affine.scales));
        return CreateQuantizationParameters(builder_, scales, builder_.CreateVector(zero_points),
                                            Details::NONE, 0, affine.axis);
      }
      case host::QuantizationKind::blockwise: {
        const auto& blocks = *static_cast<const host::BlockwiseQuantization*>(tensor.quantization);
        if (names_constant(blocks.scales)) {
          return CreateQuantizationParameters(builder_, 0, 0, Details::BlockwiseQuantization,
                                              write_blocks(blocks).Union());
        }
      }
    }
    // The reader refuses this kind.
    return CreateQuantizationParameters(builder_, 0, 0, Details::CustomQuantization,
                                        schema::CreateCustomQuantization(builder_).Union());
  }

  /// LiteRT hands on the indices of blocks' parameters unchecked.
  bool names_constant(int index) const {
    return static_cast<size_t>(index) < host_tensors_.size() && is_constant(index) &&
           host_tensors_[index].quantization_kind != host::QuantizationKind::blockwise;
  }

  /// A file without zero points may leave their index at 0, and some hosts never set it.
  bool has_zero_points(const host::BlockwiseQuantization& blocks) const {
    if (!names_constant(blocks.zero_points)) {
      return false;
    }
    const host::Tensor& candidate = host_tensors_[blocks.zero_points];
    const std::string_view type = EnumNameTensorType(type_in_file(candidate.type));
    return (type.starts_with("INT") || type.starts_with("UINT")) &&
           std::ranges::equal(items(candidate.dims), items(host_tensors_[blocks.scales].dims));
  }

  Offset<schema::BlockwiseQuantization> write_blocks(const host::BlockwiseQuantization& blocks) {
    const int32_t scales = number_of(blocks.scales);
    const int32_t zero_points =
        has_zero_points(blocks) ? number_of(blocks.zero_points) : host::no_tensor;
    return schema::CreateBlockwiseQuantization(builder_, scales, zero_points, blocks.block_size);
  }

  Offset<schema::SparsityParameters> write_sparsity(const host::Sparsity& sparsity) {
    constexpr auto kind = schema::SparseIndexVector::Int32Vector;
    const auto write_vector = [&](const host::IntArray* list) {
      return schema::CreateInt32Vector(builder_, write_list(items(list))).Union();
    };
    std::vector<Offset<schema::DimensionMetadata>> levels;
    for (const host::SparseLevel& level : std::span(sparsity.levels, sparsity.level_count)) {
      levels.push_back(CreateDimensionMetadata(
          builder_, static_cast<schema::DimensionType>(level.format), level.dense_size, kind,
          write_vector(level.segments), kind, write_vector(level.indices)));
    }
    return CreateSparsityParameters(builder_, write_list(items(sparsity.traversal_order)),
                                    write_list(items(sparsity.block_map)),
                                    builder_.CreateVector(levels));
  }

  std::span<const host::Tensor> host_tensors_;
  flatbuffers::FlatBufferBuilder builder_;
  Tables tables_;
  /// By the host's index.
  std::map<int, int32_t> numbers_;
  std::vector<Offset<schema::Tensor>> tensors_;
  std::vector<Offset<schema::OperatorCode>> codes_;
  std::vector<Offset<schema::Operator>> operators_;
};

}  // namespace

Tables write_tables(const host::Context& context, std::span<const Operation> operations,
                    std::span<const int> outputs) {
  return TableWriter(context).write(operations, outputs);
}

}  // namespace ulna::litert
