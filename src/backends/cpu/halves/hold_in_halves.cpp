#include <algorithm>
#include <numeric>

#include "backends/cpu/halves/half_form.hpp"
#include "backends/cpu/workloads.hpp"

namespace ulna::cpu {
namespace {

/// Sets of tensors that must be held alike, and whether each set may still be halves.
class Formats {
 public:
  explicit Formats(size_t values) : leaders_(values), in_halves_(values) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  bool in_halves(Value value) { return value && in_halves_[leader_of(value)]; }

  /// For a tensor that is not yet tied to any other.
  void offer(Value value) { in_halves_[value.id()] = true; }

  void refuse(Value value) {
    if (value) {
      in_halves_[leader_of(value)] = false;
    }
  }

  void tie(Value a, Value b) {
    const bool both = in_halves(a) && in_halves(b);
    const int leader = leader_of(b);
    leaders_[leader_of(a)] = leader;
    in_halves_[leader] = both;
  }

  std::vector<bool> by_value() {
    std::vector<bool> all(leaders_.size());
    for (size_t id = 0; id < all.size(); ++id) {
      all[id] = in_halves_[leader_of(static_cast<int>(id))];
    }
    return all;
  }

 private:
  int leader_of(Value value) { return leader_of(value.id()); }
  int leader_of(int id) {
    while (leaders_[id] != id) {
      id = leaders_[id] = leaders_[leaders_[id]];
    }
    return id;
  }

  std::vector<int> leaders_;
  std::vector<bool> in_halves_;
};

/// These only move elements, of whatever size. A Pad must have no number to fill with but zero.
bool moves_any_elements(const Node& node) {
  const OpId id = node.op.id();
  return id == OpId::reshape || id == OpId::concat || id == OpId::strided_copy ||
         (id == OpId::pad && node.inputs.size() == 1);
}

bool needs_floats(const Node* node) {
  const bool is_elementwise = node->op.id() == OpId::unary || node->op.id() == OpId::binary;
  return is_elementwise && !suits_halves(*node);
}

void refuse_inputs(const Values& inputs, const HalfForm* form, Formats& formats) {
  const HalfOperands possible{form != nullptr ? form->possible_inputs() : 0};
  for (int64_t slot = 0; slot < std::ssize(inputs); ++slot) {
    if (!possible.has_input(slot)) {
      formats.refuse(inputs[slot]);
    }
  }
}

/// Halves start at products. A pool or an elementwise node passes them on, so masks, positions and
/// other such arithmetic on the side never meet them. Returns the parts that those nodes could be.
std::vector<Fused> offer_results(const Subgraph& subgraph, const Neighbours& neighbours,
                                 const Target& target, Formats& formats) {
  std::vector<Fused> singles;
  for (const Node* node : subgraph.nodes) {
    const auto is_offered = [&](Value input) {
      return formats.in_halves(input) &&
             (moves_any_elements(*node) || input.count() >= node->output().count() ||
              node->op.id() == OpId::pool);
    };
    if (!neighbours.is_free(node) || std::ranges::none_of(node->inputs, is_offered)) {
      continue;
    }
    std::shared_ptr<const HalfForm> form = half_pool(*node, target);
    form = form ? form : half_elementwise(*node, target);
    if (form || moves_any_elements(*node)) {
      formats.offer(node->output());
    }
    if (form) {
      singles.push_back(
          {.nodes = {node}, .inputs = node->inputs, .output = node->output(), .half_form = form});
    }
  }
  return singles;
}

HalfOperands operands_of(const Fused& part, Formats& formats) {
  HalfOperands halves{.output = formats.in_halves(part.output)};
  for (int64_t slot = 0; slot < std::ssize(part.inputs); ++slot) {
    halves.inputs |= formats.in_halves(part.inputs[slot]) ? HalfOperands::bit(slot) : 0;
  }
  return halves;
}

}  // namespace

std::vector<bool> hold_in_halves(const Subgraph& subgraph, Neighbours& neighbours,
                                 std::vector<Fused>& parts, const Target& target) {
  Formats formats(subgraph.readers.size());
  for (Fused& part : parts) {
    if (std::ranges::any_of(part.nodes, needs_floats)) {
      part.half_form = nullptr;
    } else if (part.half_form) {
      formats.offer(part.output);
    }
  }
  std::vector<Fused> singles = offer_results(subgraph, neighbours, target, formats);

  for (const Value output : Boundary(subgraph).outputs) {
    formats.refuse(output);
  }
  for (const Fused& part : parts) {
    refuse_inputs(part.inputs, part.half_form.get(), formats);
  }
  auto single = singles.begin();
  for (const Node* node : subgraph.nodes) {
    if (single != singles.end() && single->nodes[0] == node) {
      refuse_inputs(node->inputs, (single++)->half_form.get(), formats);
    } else if (neighbours.is_free(node) && moves_any_elements(*node)) {
      for (const Value input : node->inputs) {
        formats.tie(input, node->output());
      }
    } else if (neighbours.is_free(node)) {
      refuse_inputs(node->inputs, nullptr, formats);
    }
  }

  for (Fused& part : parts) {
    if (part.half_form) {
      part.workload = part.half_form->compile(operands_of(part, formats));
    }
  }
  for (Fused& part : singles) {
    if (const HalfOperands halves = operands_of(part, formats);
        halves.inputs != 0 || halves.output) {
      part.workload = part.half_form->compile(halves);
      neighbours.take(part.nodes);
      parts.push_back(std::move(part));
    }
  }
  return formats.by_value();
}

void move_halves(const Subgraph& subgraph, const std::vector<bool>& in_halves,
                 Neighbours& neighbours, std::vector<Fused>& parts, const Target& target) {
  for (const Node* node : subgraph.nodes) {
    if (neighbours.is_free(node) && in_halves[node->output().id()]) {
      // The workload for float16 will do. Making it takes a node that has that type.
      Graph graph;
      const Value x = graph.add_input({DataType::float16, node->input(0).shape()});
      const Node& in_float16 = *graph.add(node->op, {x})[0].producer();
      parts.push_back({{node}, node->inputs, node->output(), make_workload(in_float16, target)});
      neighbours.take(parts.back().nodes);
    }
  }
}

}  // namespace ulna::cpu
