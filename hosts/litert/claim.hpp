#pragma once

#include <map>
#include <set>
#include <vector>

#include "hosts/litert/operation.hpp"
#include "hosts/litert/settings.hpp"

namespace ulna::litert {

/// Which of a subgraph's nodes Ulna runs.
///
/// Some nodes only make weights from constants, as DEQUANTIZE does of halves. The host would put
/// them all in the first subset, and later ones would get their weights as inputs. So such a node
/// is *folded*: each part that needs its result repeats it, and there it becomes a constant. If one
/// of the host's own nodes reads the result too, the host keeps the node.
class Claim {
 public:
  Claim(host::Context& context, const Settings& settings);

  /// The host's numbers for the nodes to replace.
  IntList nodes() const;

  /// What to run for one of the subsets that the host has made of those, and what to give it.
  std::vector<Operation> operations_for(const host::Subset& subset) const;
  std::vector<int> outputs_for(const host::Subset& subset) const;

 private:
  void find_supported(const host::Context& context, const Settings& settings);
  void find_folded(const host::Context& context);
  void leave_folded_that_host_reads();

  /// Whether it is a folded result that need never be written to the host's tensor.
  bool is_only_weights(int tensor) const {
    return folded_.contains(tensor) && !subgraph_outputs_.contains(tensor);
  }

  std::vector<Operation> operations_;
  /// By position in `operations_`.
  std::vector<bool> is_claimed_;
  /// By the host's number for a node, its position.
  std::map<int, size_t> positions_;
  /// By each result of a folded node, that node's position.
  std::map<int, size_t> folded_;
  /// Found only if anything is folded.
  std::set<int> subgraph_outputs_;
};

}  // namespace ulna::litert
