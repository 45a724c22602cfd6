#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <ulna/model.hpp>
#include <ulna/session.hpp>

namespace ulna::ort {

/// Knows the types of a model's outputs ahead of a run, so that it can write straight into the
/// host's tensors. It is safe from many threads.
class OutputTypeCache {
 public:
  using Types = std::shared_ptr<const std::vector<TensorType>>;

  /// Null if the types depend on the inputs' values. Also null the first time for each set of
  /// shapes: finding the types lowers the model, which pays only if those shapes come again.
  Types find(const Model& model, std::span<const Input> inputs);

 private:
  struct Known {
    bool is_lowered = false;
    Types types;
  };

  std::mutex mutex_;
  /// By each input's rank and dimensions, end to end.
  std::map<std::vector<int64_t>, Known> by_shapes_;
};

}  // namespace ulna::ort
