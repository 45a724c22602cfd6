#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "formats/onnx/proto.hpp"
#include "lowering/lowering.hpp"

namespace ulna::onnx {

struct Attribute {
  /// A function's caller may know the value by another name.
  std::string_view name;
  const AttributeProto* value;

  /// For a graph: its routine, whose last inputs are these of the instruction's inputs.
  const Routine* routine = nullptr;
  size_t first_capture = 0;
  size_t capture_count = 0;
};

/// A node with its place in the model resolved. An attribute of the wrong type, or one that is
/// absent and has no fallback, refuses the model.
class BoundNode {
 public:
  const Attribute* find(std::string_view name) const;
  const Attribute& attribute(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  float real(std::string_view name, std::optional<float> fallback = {}) const;
  std::string_view text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  /// An absent type, or the code 0, gives the fallback.
  DataType dtype(std::string_view name, DataType fallback) const;
  Dims dims(std::string_view name, const Dims& fallback) const;

  /// A list that is absent is empty.
  std::span<const int64_t> integers(std::string_view name) const;
  std::span<const double> reals(std::string_view name) const;
  std::span<const std::string_view> texts(std::string_view name) const;

  /// As a custom operator gets them.
  AttributeMap public_attributes() const;

  /// The version of the operator's domain.
  int64_t opset = 0;
  /// The instruction's inputs go on after these with what subgraphs capture.
  size_t input_count = 0;
  size_t output_count = 0;
  /// Whether an input has 2- or 4-bit integers, which come widened to 8 bits.
  bool has_sub_byte_input = false;
  std::vector<Attribute> attributes;
  /// Which of the node's inputs are sequences. Each counts as two: see sequences.hpp.
  std::vector<size_t> sequences;
  /// For a Loop: where each sequence that it only appends to starts, among the carried values.
  std::vector<size_t> appended;
  /// Its entry in `Program::generators`, if it has one.
  int generator = -1;
};

/// What an operator sees of a node while it is lowered.
class Call {
 public:
  Call(const BoundNode& node, Lowering& lowering) : node(node), lowering(lowering) {}

  Graph& graph() const { return lowering.graph(); }

  /// Absent past the end too.
  Value input(size_t index) const;
  /// From `first` to the last.
  Values inputs(size_t first = 0) const;
  /// What a subgraph takes from the graphs around it.
  Values captures(const Attribute& subgraph) const;

  bool wants_output(size_t index) const { return lowering.wants_output(index); }
  void set_output(size_t index, Value value) const { lowering.set_output(index, value); }
  /// Sets them all, and returns the first.
  Value set_outputs(const Values& values) const;

  // The elements of an input that a shape or a branch depends on: see `Lowering::known`.
  std::vector<int64_t> known_integers(size_t index) const;
  std::vector<double> known_reals(size_t index) const;
  Dims known_dims(size_t index) const { return Dims(known_integers(index)); }
  int64_t known_integer(Value value) const;
  double known_real(Value value) const;

  /// A list that is an attribute in early opsets and an input in later ones.
  std::optional<std::vector<int64_t>> list(std::string_view name, size_t index) const;
  std::vector<int64_t> required_list(std::string_view name, size_t index) const;

  const BoundNode& node;
  Lowering& lowering;
};

}  // namespace ulna::onnx
