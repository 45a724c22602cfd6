#include "planner/partition.hpp"

#include <algorithm>
#include <map>

namespace ulna {

std::vector<std::vector<const Node*>> partition(const Graph& graph, std::span<const int> owners) {
  // A node's level counts the changes of owner on the way to it. A path that leaves a part has
  // changed owner, so it can never return to that level.
  std::vector<int> levels(graph.node_count());
  std::map<std::pair<int, int>, std::vector<const Node*>> by_level_and_owner;
  for (const Node* node : graph.nodes) {
    const int owner = owners[node->id];
    int& level = levels[node->id];
    for (const Value input : node->inputs) {
      if (const Node* producer = input ? input.producer() : nullptr) {
        level = std::max(level, levels[producer->id] + (owners[producer->id] != owner ? 1 : 0));
      }
    }
    if (owner >= 0) {
      by_level_and_owner[{level, owner}].push_back(node);
    }
  }
  std::vector<std::vector<const Node*>> parts;
  parts.reserve(by_level_and_owner.size());
  for (auto& [key, nodes] : by_level_and_owner) {
    parts.push_back(std::move(nodes));
  }
  return parts;
}

std::optional<std::vector<int>> dependency_order(std::span<const Values* const> inputs,
                                                 FunctionRef<int(const Node&)> item_of) {
  enum class Mark { unseen, open, done };
  struct Visit {
    int item;
    size_t next_input;
  };
  std::vector<Mark> marks(inputs.size(), Mark::unseen);
  std::vector<int> order;
  std::vector<Visit> path;
  for (int root = 0; root < std::ssize(inputs); ++root) {
    if (marks[root] == Mark::unseen) {
      path.push_back({root, 0});
    }
    while (!path.empty()) {
      Visit& visit = path.back();
      marks[visit.item] = Mark::open;
      if (visit.next_input == inputs[visit.item]->size()) {
        marks[visit.item] = Mark::done;
        order.push_back(visit.item);
        path.pop_back();
        continue;
      }
      const Value input = (*inputs[visit.item])[visit.next_input++];
      const int maker = input && input.producer() != nullptr ? item_of(*input.producer()) : -1;
      if (maker >= 0 && marks[maker] == Mark::open) {
        return std::nullopt;
      }
      if (maker >= 0 && marks[maker] == Mark::unseen) {
        path.push_back({maker, 0});
      }
    }
  }
  return order;
}

}  // namespace ulna
