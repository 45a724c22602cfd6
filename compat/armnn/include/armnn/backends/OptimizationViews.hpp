#pragma once

#include <utility>
#include <vector>

#include <armnn/backends/SubgraphView.hpp>

namespace armnn {

/// What a backend makes of a subgraph.
class OptimizationViews {
 public:
  struct SubstitutionPair {
    SubgraphView m_SubstitutableSubgraph;
    /// Of layers in `GetINetwork`. Its slots take the place of the other's, in order.
    SubgraphView m_ReplacementSubgraph;
  };
  using Subgraphs = std::vector<SubgraphView>;
  using Substitutions = std::vector<SubstitutionPair>;

  OptimizationViews(const NetworkOptions& options = {}) : network_(INetwork::Create(options)) {}

  void AddSubstitution(SubstitutionPair&& pair) { substitutions_.push_back(std::move(pair)); }
  /// Its layers run by workloads of their own.
  void AddUntouchedSubgraph(SubgraphView&& view) { untouched_.push_back(std::move(view)); }
  /// Its layers go to the next backend.
  void AddFailedSubgraph(SubgraphView&& view) { failed_.push_back(std::move(view)); }
  /// Each of its inputs is passed on as the output of the same index.
  void AddDeletedSubgraph(SubgraphView&& view) { deleted_.push_back(std::move(view)); }

  const Substitutions& GetSubstitutions() const { return substitutions_; }
  const Subgraphs& GetUntouchedSubgraphs() const { return untouched_; }
  const Subgraphs& GetFailedSubgraphs() const { return failed_; }
  const Subgraphs& GetDeletedSubgraphs() const { return deleted_; }

  INetwork* GetINetwork() { return network_.get(); }
  INetwork& GetINetworkRef() { return *network_; }

  /// Whether each of its layers is in one view, and each replacement has the right number of slots.
  bool Validate(const SubgraphView& original) const;

 private:
  Substitutions substitutions_;
  Subgraphs untouched_;
  Subgraphs failed_;
  Subgraphs deleted_;
  INetworkPtr network_;
};

}  // namespace armnn
