#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/onnx/call.hpp"

namespace ulna::onnx {

/// Finds the sequences that a Loop only appends to, as exporters write a list that is filled in a
/// loop. Carrying one would copy all of it, and plan the body anew, in each iteration. Since the
/// body never looks inside, it can start from an empty one each time, and the pieces be joined
/// once.
class AppendFinder {
 public:
  /// See `BoundNode::appended`. The loop's body must have been read, so that its names are
  /// distinct.
  std::vector<size_t> find(const BoundNode& loop);

 private:
  /// What reads a name within one graph.
  struct Use {
    /// Null for an output of the graph.
    const NodeProto* node;
    /// Among those outputs, or among the node's inputs and then the names that its subgraphs read.
    size_t position;
    size_t count = 0;
    bool has_other_reader = false;
  };
  using Uses = std::unordered_map<std::string_view, Use>;

  const Uses& uses_in(const GraphProto& graph);
  bool body_only_appends(const GraphProto& body, size_t input);
  /// The graph's output that a sequence ends up as, if it is only appended to on its way there.
  std::optional<size_t> follow(const GraphProto& graph, std::string_view name);
  /// The same, for the outputs of the node that reads it.
  std::optional<size_t> follow_through(const Use& use, std::string_view name);

  std::unordered_map<const GraphProto*, Uses> uses_;
};

}  // namespace ulna::onnx
