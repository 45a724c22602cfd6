#include "runtime/feedback/steady.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ops/attention.hpp"
#include "passes/passes.hpp"
#include "runtime/feedback/caches.hpp"

namespace ulna {
namespace {

/// Whether two graphs do the same, given that the second's masks are the first's, padded.
class GraphComparison {
 public:
  explicit GraphComparison(const Ends<Segment>& ends)
      : first_(*ends[0].graph),
        second_(*ends[1].graph),
        links_(ends[1].links),
        partners_(first_.value_count()) {}

  bool run() {
    if (first_.inputs.size() != second_.inputs.size() ||
        first_.nodes.size() != second_.nodes.size()) {
      return false;
    }
    for (size_t i = 0; i < first_.inputs.size(); ++i) {
      const bool is_register =
          links_.sources[i].kind == SegmentLinks::Source::Kind::tensor_register;
      if (!is_register && first_.inputs[i].type() != second_.inputs[i].type()) {
        return false;
      }
      partners_[first_.inputs[i].id()] = second_.inputs[i];
    }
    return std::ranges::equal(first_.nodes, second_.nodes,
                              [&](const Node* a, const Node* b) { return pair_up(*a, *b); }) &&
           std::ranges::equal(first_.outputs, second_.outputs, [&](Value a, Value b) {
             return are_partners(a, b) && a.type() == b.type();
           });
  }

 private:
  bool are_partners(Value a, Value b) const {
    if (!a || !b) {
      return a == b;
    }
    return a.constant() ? b.constant() && a.constant().key() == b.constant().key()
                        : partners_[a.id()] == b;
  }

  static bool is_padded_form(Value a, Value b) {
    const int last_axis = a.rank() - 1;
    return a.dtype() == b.dtype() && a.rank() == b.rank() && last_axis >= 0 &&
           subrange(a.shape(), 0, last_axis) == subrange(b.shape(), 0, last_axis);
  }

  /// Whether the padding of this operand reaches only the padding of the result, if anything.
  static bool takes_padding(const Node& node, size_t slot) {
    using enum OpId;
    const OpId id = node.op.id();
    if (id == bounded_attention) {
      return (slot == op::Attention::bias_slot || slot == op::Attention::visible_slot) &&
             node.input(op::BoundedAttention::lengths_slot);
    }
    return (id == unary || id == binary || id == select || id == cast || id == reshape) &&
           node.output().rank() > 0 && node.output().dim(-1) == node.input(slot).dim(-1);
  }

  bool pair_up(const Node& a, const Node& b) {
    const bool are_reshapes = a.op.id() == OpId::reshape && b.op.id() == OpId::reshape;
    if ((!are_reshapes && a.op.hash() != b.op.hash()) || a.inputs.size() != b.inputs.size()) {
      return false;
    }
    bool reads_padding = false;
    for (size_t slot = 0; slot < a.inputs.size(); ++slot) {
      if (!are_partners(a.input(slot), b.input(slot))) {
        return false;
      }
      if (a.input(slot) && a.input(slot).type() != b.input(slot).type()) {
        reads_padding = true;
        if (!is_padded_form(a.input(slot), b.input(slot)) || !takes_padding(a, slot) ||
            !takes_padding(b, slot)) {
          return false;
        }
      }
    }
    return std::ranges::equal(a.outputs, b.outputs, [&](Value x, Value y) {
      partners_[x.id()] = y;
      return x.type() == y.type() || (reads_padding && is_padded_form(x, y));
    });
  }

  const Graph& first_;
  const Graph& second_;
  const SegmentLinks& links_;
  /// By the id of a value of the first.
  std::vector<Value> partners_;
};

}  // namespace

Segment lower_steady(const Program& program, const Ends<RunTypes>& ends,
                     const Ends<int64_t>& lengths) {
  Ends<Segment> segments = lower_side_by_side(program, ends, lengths);
  for (const size_t end : {0, 1}) {
    simplify(*segments[end].graph);
    grow_caches_in_place(segments[end], lengths[1] - lengths[end]);
  }
  if (segments[0].links.caches != segments[1].links.caches || !GraphComparison(segments).run()) {
    unsupported("more than attention depends on the length of the caches");
  }
  return std::move(segments[1]);
}

}  // namespace ulna
