#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/proto.hpp"
#include "lowering/segment.hpp"

// A graph that is handed over, and not read from a file, is put together from the structs that the
// ONNX parser makes. From there on it takes the reader's own way to a Program.
// Bytes are written only when the model is saved or asked for its metadata.
//
// Each weight counts as an external file of the model. So it is saved from where it lies, and has
// the same key now as when the saved model is read, by which its packed form is found again.

namespace ulna::onnx {

/// What lowering knows of a value: one argument for a tensor, and two for a sequence. It is empty
/// for a value that is absent, or whose shape only a run can tell.
using KnownValue = std::vector<Argument>;

/// An ONNX model that is being put together in memory. One thread may use it at a time.
class Draft {
 public:
  /// Of ONNX's own operators. Any other domain has the version 1.
  explicit Draft(int64_t opset) : opset_(opset) {}

  /// A copy that lives as long as this and its programs. All names given below must be such.
  std::string_view keep(std::string text);

  /// The elements are not copied, unless they are few. They must never change.
  Constant add_initializer(std::string_view name, const TensorType& type, const SharedBytes& bytes);
  /// The same for integers of 2 or 4 bits, which are widened to `type` when they are read.
  void add_packed_initializer(std::string_view name, const TensorType& type, int bits,
                              const SharedBytes& bytes);

  /// A shape may have open dimensions. Without a type, nothing is declared but the name.
  void add_input(std::string_view name, const TensorType& type);
  void add_output(std::string_view name, const std::optional<TensorType>& type);
  void add_input(ValueInfoProto input) { graph_.inputs.push_back(std::move(input)); }
  void add_output(ValueInfoProto output) { graph_.outputs.push_back(std::move(output)); }
  void add_annotation(const TensorAnnotation& annotation);

  /// A node with no inputs or outputs yet. `op` has its domain in front, unless that is ONNX's own.
  NodeProto make_node(std::string_view name, const std::string& op, const AttributeMap& attributes);

  /// Lowers the node alone, with an operand for each of its inputs, and throws if it is refused.
  /// Gives a result for each of its outputs.
  std::vector<KnownValue> try_node(const NodeProto& node, std::span<const KnownValue> operands,
                                   const ModelOptions& options) const;

  void add_node(NodeProto node);

  /// The model so far. It shares the weights, and is not affected by what is added later.
  std::shared_ptr<const Program> to_program(const ModelOptions& options) const;

 private:
  struct AttributeFiller;

  Constant place(const TensorType& type, const SharedBytes& bytes);
  std::vector<OpsetProto> opsets_for(const std::set<std::string_view>& domains) const;

  int64_t opset_;
  /// A deque never moves its elements, so programs can read theirs while it grows.
  std::shared_ptr<std::deque<std::string>> text_ = std::make_shared<std::deque<std::string>>();
  GraphProto graph_;
  std::set<std::string_view> domains_;
  std::vector<ExternalFile> weights_;
};

/// A copy of the elements, for `add_initializer`.
SharedBytes copy_elements(const TensorView& tensor);

}  // namespace ulna::onnx
