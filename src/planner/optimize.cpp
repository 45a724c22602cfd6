#include "planner/optimize.hpp"

#include <algorithm>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "base/meter.hpp"
#include "ir/blockers.hpp"
#include "passes/passes.hpp"
#include "planner/answer_check.hpp"
#include "planner/islands.hpp"
#include "planner/partition.hpp"

namespace ulna {
namespace {

class Optimizer {
 public:
  Optimizer(Graph& graph, std::span<const Backend* const> backends, const CompileContext& context)
      : graph_(graph),
        backends_(backends),
        context_(context),
        readers_(count_readers(graph)),
        states_(graph.node_count()),
        checker_(graph) {}

  Optimized run() {
    const std::vector<Node*> original = graph_.nodes;
    for (const Node* node : original) {
      choose_backend(*node);
    }
    while (offer_waiting_nodes()) {
    }
    blockers_.throw_if_any();

    Optimized result;
    result.workloads.reserve(graph_.nodes.size());
    result.backends.reserve(graph_.nodes.size());
    result.placements.reserve(original.size());
    std::vector<size_t> steps(graph_.node_count());
    for (const Node* node : graph_.nodes) {
      steps[node->id] = result.workloads.size();
      result.workloads.push_back(std::move(states_[node->id].workload));
      result.backends.push_back(backends_[states_[node->id].backend]);
    }
    for (const Node* node : original) {
      NodeState& state = states_[node->id];
      const size_t step = steps[(state.replacement != nullptr ? state.replacement : node)->id];
      result.placements.push_back({node->layer, backends_[state.backend], std::move(state.reason),
                                   step, saturated(node->multiply_adds())});
    }
    return result;
  }

 private:
  struct NodeState {
    int backend = 0;
    bool waiting = false;
    std::string reason{};
    WorkloadPtr workload{};
    /// The PreCompiled node that stands for this one.
    Node* replacement = nullptr;
  };

  void note_reason(NodeState& state, std::string_view reason) {
    state.reason += format("{}{}: {}", state.reason.empty() ? "" : "; ",
                           backends_[state.backend]->info().name, reason);
    ++state.backend;
  }

  void choose_backend(const Node& node) {
    NodeState& state = states_[node.id];
    while (state.backend < std::ssize(backends_)) {
      const std::optional<std::string> objection = backends_[state.backend]->objection(node);
      if (!objection) {
        state.waiting = true;
        return;
      }
      note_reason(state, *objection);
    }
    blockers_.add(node.layer, ErrorKind::unsupported, "no backend takes it: " + state.reason);
  }

  void pass_on(std::span<const Node* const> nodes, std::string_view reason) {
    for (const Node* node : nodes) {
      note_reason(states_[node->id], reason);
      choose_backend(*node);
    }
  }

  /// One round. Returns whether there was anything to offer.
  bool offer_waiting_nodes() {
    std::vector<int> owners(graph_.node_count(), -1);
    bool any_waiting = false;
    for (const Node* node : graph_.nodes) {
      NodeState& state = states_[node->id];
      owners[node->id] = state.waiting ? state.backend : -1;
      any_waiting = std::exchange(state.waiting, false) || any_waiting;
    }
    if (!any_waiting) {
      return false;
    }
    const std::vector<Node*> before = graph_.nodes;
    for (const std::vector<const Node*>& part : partition(graph_, owners)) {
      const int owner = owners[part[0]->id];
      if (can_leave_device(part, owner) && is_small_island({part, readers_})) {
        pass_on(part, "copying to the device and back would cost more than it saves");
      } else {
        offer({part, readers_}, *backends_[owner]);
      }
    }
    reorder(before);
    return true;
  }

  /// Whether the part is on a device, and the next backend would take all of it on the host.
  bool can_leave_device(std::span<const Node* const> part, int owner) const {
    if (!backends_[owner]->copies_operands() || owner + 1 == std::ssize(backends_)) {
      return false;
    }
    const Backend& next = *backends_[owner + 1];
    return !next.copies_operands() && std::none_of(part.begin(), part.end(), [&](const Node* node) {
      return next.objection(*node).has_value();
    });
  }

  void offer(const Subgraph& subgraph, const Backend& backend) {
    SubgraphAnswer answer;
    try {
      answer = backend.optimize(subgraph, context_);
      checker_.check(subgraph, answer);
    } catch (const Error& error) {
      rethrow_if_hopeless(error);
      return pass_on(subgraph.nodes, error.what());
    }
    for (const SubgraphAnswer::Failure& failure : answer.failures) {
      pass_on(failure.nodes, failure.reason);
    }
    for (const Node* const& node : answer.untouched) {
      states_[node->id].workload = try_create(*node, {&node, 1}, backend);
    }
    for (SubgraphAnswer::Substitution& part : answer.substitutions) {
      splice(std::move(part), backend);
    }
  }

  /// With too little memory, a damaged file, a bad option or a stop, the next backend would only
  /// fail too.
  static void rethrow_if_hopeless(const Error& error) {
    if (error.kind() == ErrorKind::limit || error.kind() == ErrorKind::file ||
        error.kind() == ErrorKind::invalid_option || error.kind() == ErrorKind::cancelled) {
      throw error;
    }
  }

  WorkloadPtr try_create(const Node& node, std::span<const Node* const> covered,
                         const Backend& backend) {
    Meter::checkpoint();
    try {
      return backend.create_workload(node, context_);
    } catch (const Error& error) {
      rethrow_if_hopeless(error);
      pass_on(covered, error.what());
      return nullptr;
    }
  }

  void splice(SubgraphAnswer::Substitution part, const Backend& backend) {
    const Node candidate{-1, std::move(part.compiled), std::move(part.inputs),
                         std::move(part.outputs), part.nodes[0]->layer};
    WorkloadPtr workload = try_create(candidate, part.nodes, backend);
    if (!workload) {
      return;
    }
    graph_.layer = candidate.layer;
    Node* node = graph_.add_producer(candidate.op, candidate.inputs, candidate.outputs);
    states_.push_back(
        {.backend = states_[part.nodes[0]->id].backend, .workload = std::move(workload)});
    for (const Node* replaced : part.nodes) {
      states_[replaced->id].replacement = node;
    }
  }

  /// Puts each PreCompiled node where the last node that it replaces was, or earlier if need be.
  void reorder(const std::vector<Node*>& before) {
    std::vector<Node*> nodes;
    std::vector<int> positions(graph_.node_count(), -1);
    for (auto old = before.rbegin(); old != before.rend(); ++old) {
      Node* replacement = states_[(*old)->id].replacement;
      Node* node = replacement != nullptr ? replacement : *old;
      if (std::exchange(positions[node->id], 0) < 0) {
        nodes.push_back(node);
      }
    }
    std::reverse(nodes.begin(), nodes.end());

    std::vector<const Values*> inputs;
    for (const Node* node : nodes) {
      positions[node->id] = static_cast<int>(inputs.size());
      inputs.push_back(&node->inputs);
    }
    const auto order =
        dependency_order(inputs, [&](const Node& node) { return positions[node.id]; });
    if (!order) {
      fail(ErrorKind::internal, "compiled parts depend on each other");
    }
    graph_.nodes.clear();
    for (const int position : *order) {
      graph_.nodes.push_back(nodes[position]);
    }
  }

  Graph& graph_;
  std::span<const Backend* const> backends_;
  const CompileContext& context_;
  /// Counted before any splice. Later rounds see only original nodes, so the counts still tell
  /// whether a value is read outside a set of them.
  std::vector<int> readers_;
  /// By node id.
  std::vector<NodeState> states_;
  AnswerChecker checker_;
  Blockers blockers_;
};

}  // namespace

Optimized optimize(Graph& graph, std::span<const Backend* const> backends,
                   const CompileContext& context) {
  spell_out_shorthands(graph,
                       [&](const Node& node) { return backends[0]->objection(node).has_value(); });
  return Optimizer(graph, backends, context).run();
}

}  // namespace ulna
