// The sweep that every pass makes, and the counts of readers that it keeps up as it goes.

#include "passes/rewriting/rewriter.hpp"

#include "base/error.hpp"
#include "base/meter.hpp"

namespace ulna {

Rewriter::Rewriter(Graph& graph)
    : graph_(graph),
      readers_(graph.use_counts ? graph.use_counts->readers : own_counts_.readers),
      uses_(graph.use_counts ? graph.use_counts->uses : own_counts_.uses) {
  const bool is_counted = !readers_.empty();
  readers_.resize(graph.value_count());
  uses_.resize(graph.node_count());
  if (!is_counted) {
    count_uses();
  }
}

void Rewriter::count_uses() {
  const auto count_reading = [&](const Values& values) {
    for (const Value value : values) {
      if (!value) {
        continue;
      }
      ++readers_[value.id()];
      if (const Node* producer = value.producer()) {
        ++uses_[producer->id];
      }
    }
  };
  count_reading(graph_.outputs);
  for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
    if (uses_[(*node)->id] > 0) {
      count_reading((*node)->inputs);
    }
  }
}

void Rewriter::sweep(Rule rule) {
  std::vector<Node*> nodes;
  nodes.reserve(graph_.nodes.size());
  nodes.swap(graph_.nodes);
  for (Node* node : nodes) {
    if (uses_[node->id] == 0) {
      continue;
    }
    if (graph_.nodes.size() % nodes_between_checkpoints == 0) {
      Meter::checkpoint();
    }
    if (!replacements_.empty()) {
      substitute(node->inputs);
    }
    graph_.nodes.push_back(node);
    graph_.layer = node->layer;
    if (const Value replacement = rule(*node)) {
      replace(node->output(), replacement);
    }
  }
  if (!replacements_.empty()) {
    substitute(graph_.outputs);
  }
  if (!replacements_.empty() || graph_.node_count() > std::ssize(uses_)) {
    uses_.resize(graph_.node_count());
    std::erase_if(graph_.nodes, [&](const Node* node) { return uses_[node->id] == 0; });
  }
}

void Rewriter::replace(Value result, Value replacement) {
  if (result == replacement) {
    return;
  }
  require(result.type() == replacement.type(), "simplifying {} turned {} into {}", graph_.layer,
          result.type(), replacement.type());
  readers_.resize(graph_.value_count());
  replacements_.resize(graph_.value_count());
  uses_.resize(graph_.node_count());

  const int count = readers_[result.id()];
  replacements_[result.id()] = replacement;
  add_readers(replacement, count);
  add_readers(result, -count);
}

int Rewriter::readers(Value value) const {
  return value.id() < std::ssize(readers_) ? readers_[value.id()] : 0;
}

void Rewriter::substitute(Values& values) const {
  for (Value& value : values) {
    if (value && replacements_[value.id()]) {
      value = replacements_[value.id()];
    }
  }
}

void Rewriter::add_readers(Value value, int count) {
  pending_.push_back({value, count});
  while (!pending_.empty()) {
    const auto [read, change] = pending_.back();
    pending_.pop_back();
    readers_[read.id()] += change;
    const Node* producer = read.producer();
    if (producer == nullptr) {
      continue;
    }
    const bool was_live = uses_[producer->id] > 0;
    uses_[producer->id] += change;
    if (was_live == (uses_[producer->id] > 0)) {
      continue;
    }
    for (const Value input : producer->inputs) {
      if (input) {
        pending_.push_back({input, was_live ? -1 : 1});
      }
    }
  }
}

}  // namespace ulna
