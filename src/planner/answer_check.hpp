#pragma once

#include <vector>

#include "backends/common/backend.hpp"

namespace ulna {

/// Checks the backends' answers for one graph. Its tables serve all of them, so that each check
/// takes time by the size of its part.
class AnswerChecker {
 public:
  explicit AnswerChecker(const Graph& graph);

  /// Throws unless the answer accounts for each node once, and each substitution fits the place of
  /// the nodes that it replaces.
  void check(const Subgraph& subgraph, const SubgraphAnswer& answer);

 private:
  /// A number that holds only while its `round` is the current one.
  struct Note {
    int round = 0;
    int number = 0;
  };

  void check_boundary(const SubgraphAnswer::Substitution& part, std::span<const int> readers);
  /// Null for a node that is not in the subgraph.
  int* item_of(const Node& node);

  /// By node id: the substitution or lone node that it is in. The round is the subgraph.
  std::vector<Note> items_;
  int subgraphs_ = 0;
  /// By value id: its readers that have not been met. The round is the substitution that makes it.
  std::vector<Note> unmet_readers_;
  int substitutions_ = 0;
};

}  // namespace ulna
