#pragma once

#include <memory>

#include "base/hash_table.hpp"
#include "runtime/feedback/prelude.hpp"

namespace ulna {

/// Collects a prelude. Every layer of a model repeats the same arithmetic on the length, so what is
/// added twice gets the slots that it had the first time.
class PreludeBuilder {
 public:
  Slot add_input(const Prelude::Input& input);
  Slot add_constant(const Constant& constant);
  /// The instruction must have a key. Gives its outputs.
  std::vector<Slot> add(const Instruction& instruction, std::vector<Slot> inputs);

  /// Gives the index of the result.
  int add_result(Slot slot, const Ends<TensorType>& types);
  void assume(int result, const Ends<Constant>& values) {
    prelude_.results[result].assumed = values;
  }
  void make_operand(int result) { prelude_.results[result].is_operand = true; }

  /// Without what no result needs.
  std::shared_ptr<const Prelude> finish(const Ends<int64_t>& lengths);

 private:
  Slot add_slot(const Constant& constant = {});

  Prelude prelude_;
  HashTable<std::vector<Slot>> slots_;
};

}  // namespace ulna
