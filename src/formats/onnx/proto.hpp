#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <ulna/model.hpp>

#include "formats/onnx/tensor_reader.hpp"

// The messages of onnx.proto, with the fields that Ulna reads. Their text points into the file.

namespace ulna::onnx {

struct GraphProto;
using Names = std::vector<std::string_view>;

/// The values of AttributeProto.AttributeType that a program can give.
namespace attribute_type {
constexpr int64_t real = 1;
constexpr int64_t integer = 2;
constexpr int64_t text = 3;
constexpr int64_t tensor = 4;
constexpr int64_t reals = 6;
constexpr int64_t integers = 7;
constexpr int64_t texts = 8;
}  // namespace attribute_type

/// It holds one kind of value. A single number or string is a list of one.
struct AttributeProto {
  std::string_view name;
  /// In a function: the caller's attribute that gives the value.
  std::string_view reference;
  /// Its AttributeProto.AttributeType, or zero if the file leaves that out.
  int64_t type = 0;
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::vector<std::string_view> texts;
  std::optional<StoredTensor> tensor;
  std::shared_ptr<const GraphProto> graph;
};

struct NodeProto {
  /// The first output's name, if the node has none of its own.
  std::string_view name;
  /// Empty for ONNX's own operators.
  std::string_view domain;
  std::string_view op_type;
  std::string_view overload;
  /// An optional one that is absent has an empty name.
  Names inputs;
  Names outputs;
  std::vector<AttributeProto> attributes;
};

struct ValueInfoProto {
  std::string_view name;
  bool is_tensor = true;
  /// Zero if it is not declared.
  int64_t type_code = 0;
  /// Symbolic, absent and negative dimensions are `Shape::open`.
  std::optional<std::vector<int64_t>> dims;
  /// The symbolic dimensions: each one's axis and name.
  std::vector<std::pair<int, std::string_view>> dim_names{};
};

/// Names the initialisers that say how a tensor is quantised.
struct TensorAnnotation {
  std::string_view tensor;
  std::string_view scale;
  std::string_view zero_point;
};

struct GraphProto {
  /// Sorted, so that each comes after those that it reads.
  std::vector<NodeProto> nodes;
  std::vector<StoredTensor> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::vector<ValueInfoProto> value_info;
  std::vector<TensorAnnotation> annotations;
  /// What it reads of the graphs around it.
  Names outer_names;
};

struct OpsetProto {
  std::string_view domain;
  int64_t version = 0;
};

struct FunctionProto {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  Names inputs;
  Names outputs;
  /// Those that have no default.
  Names attribute_names;
  std::vector<AttributeProto> defaults;
  std::vector<OpsetProto> opsets;
  /// Sorted, as a graph's are.
  std::vector<NodeProto> nodes;
};

struct ModelProto {
  std::vector<OpsetProto> opsets;
  GraphProto graph;
  std::vector<FunctionProto> functions{};
  /// Keeps its text alive, if that is in no file.
  std::shared_ptr<const void> text{};
};

/// ONNX's own domain has two spellings. This gives the empty one.
std::string_view canonical_domain(std::string_view domain);

/// Sorts the nodes and merges those of sequences, as the parser leaves them.
void arrange_nodes(GraphProto& graph);

/// Refuses a file that is cut off or damaged, and says which. The external files that it needs are
/// added to the source.
ModelProto parse_model(Source& source, const ModelOptions& options);

}  // namespace ulna::onnx
