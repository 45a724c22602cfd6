#pragma once

#include <vector>

#include "builder/builder.hpp"
#include "formats/tflite/tensor.hpp"
#include "lowering/lowering.hpp"

namespace ulna::tflite {

/// A table with no fields, whose accessors give the schema's defaults.
const void* empty_table();

/// One operator in the file.
struct Operator {
  const schema::Operator* table;
  /// Null where an optional input is absent.
  std::vector<const Declaration*> inputs;
  std::vector<const Declaration*> outputs;
  std::vector<const Declaration*> intermediates;
  SharedBytes custom_options;
  Layer layer{};

  /// What its definition's `link` found: the routines that it calls, or its state or generator.
  std::vector<const Routine*> routines{};
  int state = 0;

  bool has_input(size_t index) const { return index < inputs.size() && inputs[index] != nullptr; }

  /// Which of the instruction's outputs is the new value of the passed variable at this input.
  size_t variable_result(size_t index) const { return outputs.size() + index; }

  /// These refuse a tensor that is absent.
  const Declaration& input(size_t index) const;
  const Declaration& output(size_t index) const;

  /// The defaults, if the file has no options of this type.
  template <class Options>
  const Options& options() const {
    const void* found = nullptr;
    // A union has at most 127 members, so the options are spread over two.
    constexpr auto first_tag = schema::BuiltinOptionsTraits<Options>::enum_value;
    if constexpr (first_tag != schema::BuiltinOptions::NONE) {
      found = table->builtin_options_as<Options>();
    } else {
      found = table->builtin_options_2_as<Options>();
    }
    return *static_cast<const Options*>(found != nullptr ? found : empty_table());
  }
};

using Activation = schema::ActivationFunctionType;

/// Refuses an activation that `activate` lacks.
void check_activation(Activation activation);
Value activate(Value x, Activation activation);

/// An operator while it is lowered. Slots hold stored values: `input` and `set_output` convert
/// quantised ones from and to float, and passes later fold that into integer ops. An operator that
/// only moves elements uses `stored` and `set_stored`.
class Call {
 public:
  Call(const Operator& source, Lowering& lowering) : source(source), lowering(lowering) {}

  const Operator& source;
  Lowering& lowering;

  Graph& graph() const { return lowering.graph(); }

  template <class Options>
  const Options& options() const {
    return source.options<Options>();
  }

  // Each of these is absent if the input is.

  Value stored(size_t index) const;
  Value input(size_t index) const;
  /// Stored as the first output is, and requantised to that if need be.
  Value rescaled(size_t index) const;
  /// The real weights that multiply the input `data`, with their axes in `order` if one is given.
  Value weights(size_t index, size_t data, const Dims& order = {}) const;
  /// The same for a matrix [outputs, depth]. In a hybrid layer, its product may round the input.
  Value matrix(size_t index, size_t data) const;
  /// The real bias to add to the product of `data` and the input `weights`.
  Value bias(size_t index, const Declaration& data, size_t weights) const;
  Value bias(size_t index, size_t data, size_t weights) const {
    return bias(index, source.input(data), weights);
  }

  // Inputs that a shape depends on. See `Lowering::known`.

  std::vector<int64_t> integers(size_t index) const;
  Dims dims(size_t index) const { return Dims(integers(index)); }
  int64_t integer(size_t index) const;

  DataType output_type(size_t index = 0) const { return source.output(index).type.dtype; }

  void set_stored(Value value, size_t index = 0) const;
  void set_output(Value value, size_t index = 0) const;

  /// Sets the first output, after the activation that the options fuse in.
  template <class Options>
  void set_activated(Value value) const {
    set_output(activate(value, options<Options>().fused_activation_function()));
  }

  /// Keeps a stored value for the next run, in the variable tensor that is this input.
  void update_variable(size_t index, Value value) const;
};

/// From real values to those that a tensor stores, and back.
Value to_stored(Value real, const Declaration& tensor);
Value to_real(Value stored, const Declaration& tensor);

/// The scalar that stands for zero in a tensor.
Value stored_zero(Graph& graph, const Declaration& tensor);

void require_rank(Value x, int rank, std::string_view what);

}  // namespace ulna::tflite
