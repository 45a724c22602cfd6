#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/onnx/tensor_reader.hpp"
#include "lowering/program.hpp"

namespace ulna::onnx {

/// What a name stands for.
struct Symbol {
  Slot slot = no_slot;
  /// Whether it has `StoredTensor::packed_bits`.
  bool is_sub_byte = false;
  /// The second slot of a sequence: see sequences.hpp.
  Slot table = no_slot;
};

/// The names of one graph, or of one call of a function, as slots of a routine.
class Scope {
 public:
  /// A subgraph has an outer scope, with a routine of its own.
  explicit Scope(Routine& routine, Scope* outer = nullptr) : routine_(routine), outer_(outer) {}

  Routine& routine() { return routine_; }
  bool defines(std::string_view name) const { return names_.contains(name); }

  /// The empty name, which stands for an absent output, gets `no_slot`.
  Slot define(std::string_view name, const Constant& constant = {});
  /// Adds the slot of a tensor, or the two of a sequence, to a list.
  void define_into(std::vector<Slot>& slots, std::string_view name, bool is_sequence);
  /// One that Ulna cannot hold becomes the output of a refused instruction.
  void define_tensor(std::string_view name, const StoredTensor& tensor, const Layer& layer);
  /// Refuses a name that is bound already.
  void bind(std::string_view name, Symbol symbol);

  /// Captures what only an outer scope has. Refuses a name that none has, and names its reader.
  Symbol find(std::string_view name, const Layer& reader);

  /// The outer routine's slots that this one takes as its last inputs.
  const std::vector<Slot>& captures() const { return captures_; }

 private:
  Slot add_slot(const Constant& constant = {});
  Slot capture(Slot outer);

  Routine& routine_;
  Scope* outer_;
  std::unordered_map<std::string_view, Symbol> names_;
  std::vector<Slot> captures_;
};

}  // namespace ulna::onnx
