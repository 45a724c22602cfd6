#include "planner/answer_check.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "planner/partition.hpp"

namespace ulna {
namespace {

using Substitution = SubgraphAnswer::Substitution;

bool has(const Values& values, Value value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

void check_types(std::string_view side, const Values& values, const OutputTypes& types) {
  require(values.size() == types.size(), "a compiled part has {} {}s in place of {}", types.size(),
          side, values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    require(values[i].type() == types[i], "{} {} of a compiled part is {} in place of {}", side, i,
            types[i], values[i].type());
  }
}

}  // namespace

AnswerChecker::AnswerChecker(const Graph& graph)
    : items_(graph.node_count()), unmet_readers_(graph.value_count()) {}

void AnswerChecker::check_boundary(const Substitution& part, std::span<const int> readers) {
  const int round = ++substitutions_;
  for (const Node* node : part.nodes) {
    for (const Value output : node->outputs) {
      unmet_readers_[output.id()] = {round, readers[output.id()]};
    }
  }
  size_t inputs_read = 0;
  for (const Node* node : part.nodes) {
    for (const Value input : node->inputs) {
      if (!input) {
        continue;
      }
      if (Note& unmet = unmet_readers_[input.id()]; unmet.round == round) {
        --unmet.number;
      } else {
        require(input.constant() || has(part.inputs, input),
                "a compiled part leaves out an input of {}", node->layer);
        ++inputs_read;
      }
    }
  }
  require(part.inputs.size() <= inputs_read, "a compiled part has inputs that its nodes lack");
  for (const Value output : part.outputs) {
    require(std::exchange(unmet_readers_.at(output.id()), {}).round == round,
            "a compiled part has an output twice, or one that its nodes lack");
  }
  for (const Node* node : part.nodes) {
    for (const Value output : node->outputs) {
      require(unmet_readers_[output.id()].number == 0,
              "a compiled part hides a tensor that is read outside it");
    }
  }
}

int* AnswerChecker::item_of(const Node& node) {
  const bool is_offered = node.id < std::ssize(items_) && items_[node.id].round == subgraphs_;
  return is_offered ? &items_[node.id].number : nullptr;
}

void AnswerChecker::check(const Subgraph& subgraph, const SubgraphAnswer& answer) {
  // An item is a substitution, or a node that stays.
  std::vector<const Values*> item_inputs;
  ++subgraphs_;
  for (const Node* node : subgraph.nodes) {
    items_[node->id] = {subgraphs_, -1};
  }
  size_t covered = 0;
  const auto add_item = [&](std::span<const Node* const> nodes, const Values* inputs) {
    require(!nodes.empty(), "a compiled part replaces no node");
    for (const Node* node : nodes) {
      int* item = item_of(*node);
      require(item != nullptr && *item < 0, "it names a node twice, or one that was not offered");
      *item = static_cast<int>(item_inputs.size());
    }
    covered += nodes.size();
    item_inputs.push_back(inputs != nullptr ? inputs : &nodes[0]->inputs);
  };

  for (const Substitution& part : answer.substitutions) {
    add_item(part.nodes, &part.inputs);
    check_types("input", part.inputs, part.compiled.input_types);
    check_types("output", part.outputs, part.compiled.output_types);
    check_boundary(part, subgraph.readers);
  }
  for (const Node* const& node : answer.untouched) {
    add_item({&node, 1}, nullptr);
  }
  for (const SubgraphAnswer::Failure& failure : answer.failures) {
    for (const Node* const& node : failure.nodes) {
      add_item({&node, 1}, nullptr);
    }
  }
  require(covered == subgraph.nodes.size(), "it accounts for {} of {} nodes", covered,
          subgraph.nodes.size());

  const auto item_or_none = [&](const Node& node) {
    const int* item = item_of(node);
    return item != nullptr ? *item : -1;
  };
  require(dependency_order(item_inputs, item_or_none).has_value(),
          "its compiled parts make a cycle");
}

}  // namespace ulna
