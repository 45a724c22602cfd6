// Finds the regions of a graph, and for each the order of axes that moves the fewest bytes.

#include "passes/layout/layout.hpp"

#include <algorithm>

#include "ops/conv.hpp"
#include "ops/normalize.hpp"
#include "passes/layout/transposable.hpp"
#include "passes/rewriting/copies.hpp"
#include "passes/rewriting/matching.hpp"

namespace ulna {
namespace {

/// A real region's edge suggests one or two orders. The limit keeps the search linear.
constexpr size_t most_candidates = 6;

/// How many times more a byte costs to transpose than to copy in order.
constexpr double transposing_weight = 2;

/// A reshape moves nothing, but parts ops that could be fused. It counts as one byte.
constexpr double reshape_cost = 1;

/// A copy straight after a convolution also keeps a bias or activation from fusing with it.
constexpr double unfused_weight = 1.25;

bool is_convolved(Value value) {
  return produced_by<op::Conv>(value) != nullptr ||
         produced_by<op::ConvTranspose>(value) != nullptr;
}

double copy_cost(const op::StridedCopy& copy, const TensorType& input) {
  if (copy.keeps_order(input.shape)) {
    return copy.shape == input.shape ? 0 : reshape_cost;
  }
  const auto bytes = static_cast<double>(TensorType{input.dtype, copy.shape}.byte_size());
  return keeps_axis_order(copy) ? bytes : transposing_weight * bytes;
}

/// The axis along which a node takes statistics, if that is fastest as the last one, or else -1.
int row_axis(const Node& node) {
  if (const auto* softmax = node.op.as<op::Softmax>()) {
    return softmax->axis;
  }
  const auto* normalize = node.op.as<op::Normalize>();
  return normalize != nullptr ? normalize->axis : -1;
}

bool is_transposing(const Node* node) {
  const auto* copy = node != nullptr ? node->op.as<op::StridedCopy>() : nullptr;
  return copy != nullptr && !keeps_axis_order(*copy);
}

struct Region {
  Layout layout;
  /// Copies into it or out of it, which take any order in their stride.
  std::vector<const Node*> copies;
  /// Values that would need a transpose of their own to enter or leave it.
  Values crossings;
};

class LayoutChooser {
 public:
  explicit LayoutChooser(const Graph& graph) : graph_(graph), facts_(graph.value_count()) {
    for (int id = 0; id < graph.value_count(); ++id) {
      facts_[id].parent = id;
    }
  }

  std::vector<Layout> choose() {
    for (const Value output : graph_.outputs) {
      facts_[output.id()].needs_own_order = true;
    }
    std::for_each(graph_.nodes.rbegin(), graph_.nodes.rend(),
                  [this](const Node* node) { study(*node); });
    for (const Node* node : graph_.nodes) {
      add_copy(*node);
    }
    for (const Value input : graph_.inputs) {
      add_crossing(input);
    }
    for (const Node* node : graph_.nodes) {
      add_node(*node);
    }

    std::vector<Layout> layouts;
    for (Region& region : regions_) {
      if (improve(region)) {
        layouts.push_back(region.layout);
      }
    }
    return layouts;
  }

 private:
  /// What is known of a value. Those of one region are joined in a union-find forest.
  struct Facts {
    int parent = 0;
    /// At a root: an index into `regions_`, once a copy has been found at the region's edge.
    int region = -1;
    bool made_in_region = false;
    bool read_in_region = false;
    /// Whether something reads it that could not take up a transpose.
    bool needs_own_order = false;
  };

  int root(Value value) {
    int id = value.id();
    while (facts_[id].parent != id) {
      facts_[id].parent = facts_[facts_[id].parent].parent;
      id = facts_[id].parent;
    }
    return id;
  }

  Region* region_of(Value value) {
    const int index = facts_[root(value)].region;
    return index < 0 ? nullptr : &regions_[index];
  }

  /// Whether an operand of a transposable node shares its region. The others are constants, or are
  /// broadcast from a lower rank.
  static bool shares_region(const Node& node, Value operand) {
    return operand.rank() == node.output().rank() && !is_static(operand);
  }

  /// Whether a transpose before this node would merge into a transposing copy.
  bool takes_up_transpose(const Node& node) const {
    if (as_copy(node)) {
      return true;
    }
    if (node.op.as<op::Reshape>() == nullptr) {
      return false;
    }
    const Facts& result = facts_[node.output().id()];
    return !result.needs_own_order && !result.read_in_region &&
           shapes_nest(node.input(0).shape(), node.output().shape());
  }

  /// The node's readers have been studied already.
  void study(const Node& node) {
    const size_t transposable = transposable_operands(node);
    if (transposable > 0) {
      facts_[node.output().id()].made_in_region = true;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value operand = node.inputs[i];
      if (!operand || operand.constant()) {
        continue;
      }
      if (i < transposable && shares_region(node, operand)) {
        facts_[operand.id()].read_in_region = true;
        facts_[root(operand)].parent = root(node.output());
      } else if (!takes_up_transpose(node)) {
        facts_[operand.id()].needs_own_order = true;
      }
    }
  }

  void add_copy(const Node& node) {
    if (!as_copy(node) || facts_[node.output().id()].made_in_region) {
      return;
    }
    for (const Value end : {node.input(0), node.output()}) {
      if (!facts_[end.id()].made_in_region && !facts_[end.id()].read_in_region) {
        continue;
      }
      if (region_of(end) == nullptr) {
        facts_[root(end)].region = static_cast<int>(regions_.size());
        regions_.push_back({{{}, all_axes(end.rank())}, {}, {}});
      }
      std::vector<const Node*>& copies = region_of(end)->copies;
      if (copies.empty() || copies.back() != &node) {
        copies.push_back(&node);
      }
    }
  }

  void add_crossing(Value value) {
    Region* region = region_of(value);
    if (region == nullptr) {
      return;
    }
    const Facts& facts = facts_[value.id()];
    const Value source = before_reshape(value);
    const bool comes_in_any_order =
        facts.made_in_region || (value.producer() != nullptr && as_copy(*value.producer())) ||
        (is_transposing(source.producer()) && shapes_nest(source.shape(), value.shape()));
    if (facts.needs_own_order || !comes_in_any_order) {
      region->crossings.push_back(value);
    }
  }

  void add_node(const Node& node) {
    for (const Value result : node.outputs) {
      add_crossing(result);
    }
    const size_t transposable = transposable_operands(node);
    Region* region = transposable > 0 ? region_of(node.output()) : nullptr;
    if (region == nullptr) {
      return;
    }
    region->layout.nodes.push_back(&node);
    for (size_t i = 0; i < transposable; ++i) {
      if (!shares_region(node, node.inputs[i]) && !is_static(node.inputs[i])) {
        region->crossings.push_back(node.inputs[i]);
      }
    }
  }

  Dims order_of(Value value) {
    const Region* region = region_of(value);
    return region != nullptr ? region->layout.permutation : all_axes(value.rank());
  }

  /// What a copy becomes, given the orders chosen so far on both of its sides.
  op::StridedCopy reordered(const Node& node) {
    const op::StridedCopy copy = as_copy(node).value_or(op::StridedCopy());
    const Dims order = order_of(node.output());
    const Dims sources = inverse_permutation(order_of(node.input(0)));
    return {permute(copy.shape, order), permute(sources, permute(copy.axes, order)),
            permute(copy.starts, order), permute(copy.steps, order)};
  }

  double cost(const Region& region) {
    const Dims& order = region.layout.permutation;
    double total = 0;
    for (const Node* copy : region.copies) {
      const Value input = copy->input(0);
      const TensorType type{input.dtype(), permute(input.shape(), order_of(input))};
      total += copy_cost(reordered(*copy), type) * (is_convolved(input) ? unfused_weight : 1);
    }
    for (const Value value : region.crossings) {
      const Shape shape = at_rank(value.shape(), order.rank());
      total += copy_cost(transposition(shape, order), {value.dtype(), shape});
    }
    for (const Node* node : region.layout.nodes) {
      if (row_axis(*node) >= 0 && row_axis(*node) != last(order)) {
        total += static_cast<double>(node->output().type().byte_size());
      }
    }
    return total;
  }

  /// The orders that would each spare one of the copies from transposing.
  std::vector<Dims> candidates(const Region& region) {
    std::vector<Dims> orders;
    for (const Node* copy : region.copies) {
      const Dims axes = reordered(*copy).axes;
      const Dims order = region_of(copy->output()) == &region ? inverse_permutation(axes) : axes;
      if (orders.size() < most_candidates &&
          std::find(orders.begin(), orders.end(), order) == orders.end()) {
        orders.push_back(order);
      }
    }
    return orders;
  }

  /// Only a strict gain changes anything, so no graph gets worse.
  bool improve(Region& region) {
    Dims& order = region.layout.permutation;
    Dims best = order;
    double least = cost(region);
    for (const Dims& candidate : candidates(region)) {
      order = candidate;
      const double candidate_cost = cost(region);
      if (candidate_cost < least) {
        least = candidate_cost;
        best = candidate;
      }
    }
    order = best;
    return best != all_axes(best.rank());
  }

  const Graph& graph_;
  std::vector<Facts> facts_;
  std::vector<Region> regions_;
};

}  // namespace

std::vector<Layout> choose_layouts(const Graph& graph) { return LayoutChooser(graph).choose(); }

}  // namespace ulna
