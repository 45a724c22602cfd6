#pragma once

#include <ulna/plugin.h>

#include <deque>
#include <unordered_map>

#include "backends/common/backend.hpp"

namespace ulna::plugin {

/// Whether version 1 of the interface has the node's op. docs/backends.md lists them.
bool is_shown(const Node& node);

/// A subgraph as the structs of <ulna/plugin.h>.
class View {
 public:
  View(const Subgraph& subgraph, const Boundary& boundary);
  View(const View&) = delete;

  const UlnaSubgraph* get() const { return &root_; }

 private:
  class AttributeList;

  static const void* constant_data(const UlnaSubgraph* subgraph, int32_t tensor) noexcept;

  const char* keep(std::string_view text);
  const int32_t* keep(const Values& values);
  int32_t index_of(Value value);

  std::span<const int> readers_;
  UlnaSubgraph root_{};
  std::vector<UlnaNode> nodes_;
  std::vector<UlnaTensor> tensors_;
  /// By tensor.
  std::vector<Value> values_;
  std::unordered_map<int32_t, ConstantData> constants_;
  /// By value id.
  std::unordered_map<int, int32_t> indices_;

  // What the structs point into.
  std::deque<std::string> texts_;
  std::deque<std::vector<int32_t>> index_lists_;
  std::deque<std::vector<double>> number_lists_;
  std::deque<std::vector<UlnaAttribute>> attribute_lists_;
};

}  // namespace ulna::plugin
