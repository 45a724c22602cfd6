#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ulna/export.hpp>
#include <ulna/model.hpp>
#include <ulna/tensor.hpp>

namespace ulna {

/// TFLite operators that another runtime has loaded, and hands over with its weights where they
/// lie. It is immutable, and copies are cheap.
class ULNA_API TfliteGraph {
 public:
  /// `tables` is a TFLite FlatBuffer, and is copied. A tensor whose `external_buffer` is n has its
  /// elements in `weights[n - 1]`. Those are borrowed: they must stay as they are while this, its
  /// model or a session of that lives. `name` is for messages.
  TfliteGraph(const std::string& name, std::span<const std::byte> tables,
              std::span<const std::span<const std::byte>> weights);

  /// For each operator of the first subgraph, why Ulna cannot run it. Empty where it knows no
  /// reason.
  std::vector<std::string> refusals() const;

  /// For inputs of these shapes, in order. Absent if only a run can tell.
  std::optional<std::vector<TensorType>> output_types(std::span<const Shape> input_shapes) const;

  /// Its inputs take any shape. It cannot be saved.
  const Model& model() const { return model_; }

 private:
  Model model_;
};

}  // namespace ulna
