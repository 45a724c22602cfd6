// Turns a transposed convolution into ordinary ones, for which every backend has fast kernels.
//
// With stride s, the outputs along an axis fall into s phases, and each phase is a convolution with
// every s-th tap. Phases that read the same inputs share one Conv, each with its own set of output
// channels. The results are then interleaved. With s = 2:
//
//   4 taps:  y[2i]     = w[0] x[i] + w[2] x[i - 1]     one Conv of 2 taps, for both phases
//            y[2i + 1] = w[1] x[i] + w[3] x[i - 1]
//   3 taps:  y[2i]     = w[0] x[i] + w[2] x[i - 1]     a Conv of 2 taps,
//            y[2i + 1] = w[1] x[i]                     and a Conv of 1
//
// A tap of zero would let the second case be one Conv too, but would carry a NaN in x[i - 1] to an
// output that does not depend on it. Only 8-bit layers are filled up so, as they have no NaN.

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/arithmetic.hpp"
#include "builder/builder.hpp"
#include "ops/conv.hpp"
#include "ops/quantize.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

/// Bounds the stride times the dilation along an axis, beyond which nearly all phases are empty.
constexpr int64_t widest_spacing = 64;

/// Bounds the nodes that one layer becomes.
constexpr int64_t most_phase_convs = 256;

/// Neighbouring phases of one axis that read the same inputs: at position i, those from
/// i - reach() to i - lag.
struct PhaseSet {
  int64_t phases = 1;
  int64_t lag = 0;
  int64_t dilation = 1;
  /// For each phase, the layer's taps in the order of the inputs that they meet. One past the
  /// layer's last tap stands for a zero.
  std::vector<int64_t> taps{};

  int64_t size() const { return std::ssize(taps) / phases; }
  int64_t reach() const { return lag + std::max<int64_t>(size() - 1, 0) * dilation; }
};

/// All the phases of an axis, in order.
using PhaseSets = std::vector<PhaseSet>;

/// A set for each phase.
PhaseSets single_phases(const op::Window& window, int axis) {
  const int64_t stride = window.strides[axis];
  const int64_t dilation = window.dilations[axis];
  PhaseSets sets(stride, {.dilation = dilation / std::gcd(stride, dilation)});
  for (int64_t tap = window.size[axis] - 1; tap >= 0; --tap) {
    PhaseSet& set = sets[tap * dilation % stride];
    set.taps.push_back(tap);
    set.lag = tap * dilation / stride;
  }
  return sets;
}

PhaseSets joined_phases(const PhaseSets& singles) {
  PhaseSets sets;
  for (const PhaseSet& phase : singles) {
    if (sets.empty() || sets.back().size() != phase.size() || sets.back().lag != phase.lag) {
      sets.push_back(phase);
    } else {
      ++sets.back().phases;
      sets.back().taps.insert(sets.back().taps.end(), phase.taps.begin(), phase.taps.end());
    }
  }
  return sets;
}

/// One set for all phases, with zeros where a phase has no tap.
PhaseSet filled_phases(const op::Window& window, int axis) {
  const int64_t stride = window.strides[axis];
  const int64_t dilation = window.dilations[axis];
  PhaseSet set{.phases = stride};
  for (int64_t phase = 0; phase < stride; ++phase) {
    for (int64_t lag = ceil_div(window.extent(axis), stride) - 1; lag >= 0; --lag) {
      const int64_t place = lag * stride + phase;
      const bool exists = place % dilation == 0 && place < window.extent(axis);
      set.taps.push_back(exists ? place / dilation : window.size[axis]);
    }
  }
  return set;
}

/// The sets of each axis, with no zeros. There is a Conv for each choice of one from every axis.
/// Their results, side by side, must have the phases in order. So once an axis has several sets,
/// the axes before it join no phases; nor does any, if groups would come between them.
std::vector<PhaseSets> exact_phases(const op::ConvTranspose& op) {
  const int rank = op.window.rank();
  std::vector<PhaseSets> axes;
  int last_split = -1;
  for (int axis = 0; axis < rank; ++axis) {
    axes.push_back(joined_phases(single_phases(op.window, axis)));
    last_split = axes.back().size() > 1 ? axis : last_split;
  }
  const int unjoined = op.groups > 1 && last_split >= 0 ? rank : last_split;
  for (int axis = 0; axis < unjoined; ++axis) {
    axes[axis] = single_phases(op.window, axis);
  }
  return axes;
}

/// Whether the weights are constant bytes, whose parameters vary by output channel at most.
bool are_quantized(Value weights) {
  if (produced_by<op::Dequantize>(weights) == nullptr || !is_static(weights)) {
    return false;
  }
  const Value stored = weights.producer()->input(0);
  const Value scale = weights.producer()->input(1);
  const int64_t channels = scale.rank() == weights.rank() ? scale.dim(0) : 1;
  return is_8_bit(stored.dtype()) && scale.count() == channels;
}

bool is_quantized_layer(const Node& node) {
  return produced_by<op::Dequantize>(node.input(0)) != nullptr && are_quantized(node.input(1));
}

/// The Conv for one set of phases from each axis. Its channels are [group, phases..., channel].
class PhaseConv {
 public:
  PhaseConv(const Node& node, const PhaseSets& sets)
      : node_(node), sets_(sets), groups_(node.op.as<op::ConvTranspose>()->groups) {}

  /// Computes the positions from `begin` up to `end`, which must take in all that meet the input.
  Value build(const Dims& begin, const Dims& end) const {
    const Value x = node_.input(0);
    op::Conv conv{op::Window::of_size(filled(begin.rank(), 1)), groups_};
    Shape shape{x.dim(0)};
    for (int axis = 0; axis < begin.rank(); ++axis) {
      const PhaseSet& set = sets_[axis];
      conv.window.size[axis] = set.size();
      conv.window.dilations[axis] = set.size() > 1 ? set.dilation : 1;
      conv.window.pad_before[axis] = set.reach() - begin[axis];
      conv.window.pad_after[axis] = end[axis] - set.lag - x.dim(axis + 1);
      shape.push_back(end[axis] - begin[axis]);
    }
    if (conv.window.size.count() > 0) {
      return apply(conv, {x, weights(), bias()});
    }
    shape.push_back(phases() * channels());
    return broadcast_to(node_.input(2) ? bias() : scalar_like(x, 0), shape);
  }

 private:
  int64_t channels() const { return node_.output().dim(-1); }

  int64_t phases() const {
    int64_t count = 1;
    for (const PhaseSet& set : sets_) {
      count *= set.phases;
    }
    return count;
  }

  Value weights() const {
    const Value original = node_.input(1);
    if (!are_quantized(original)) {
      return pick_taps(original);
    }
    // The taps that are added must be zeros once they are dequantised.
    const Node& node = *original.producer();
    const Value zero = cast(node.input(2), DataType::int32);
    const Value centred = pick_taps(cast(node.input(0), DataType::int32) - zero);
    const Value shifted = centred + along_axis(for_each_phase(zero), 0, original.rank());
    return dequantize(cast(shifted, node.input(0).dtype()), for_each_phase(node.input(1)),
                      for_each_phase(node.input(2)));
  }

  Value bias() const {
    const Value original = node_.input(2);
    if (produced_by<op::Dequantize>(original) == nullptr) {
      return original ? for_each_phase(original) : Value();
    }
    const Node& node = *original.producer();
    return dequantize(for_each_phase(node.input(0)), for_each_phase(node.input(1)),
                      for_each_phase(node.input(2)));
  }

  /// From one element, or one for each channel, to one for each channel of each phase.
  Value for_each_phase(Value values) const {
    const Value all = broadcast_to(reshape(values, {-1}), {channels()});
    const Shape shape{groups_, phases(), channels() / groups_};
    return reshape(broadcast_to(reshape(all, {groups_, 1, -1}), shape), {-1});
  }

  /// From [group x channel, taps..., depth] to [group x phases... x channel, fewer taps..., depth].
  Value pick_taps(Value weights) const {
    for (int axis = weights.rank() - 2; axis > 0; --axis) {
      const PhaseSet& set = sets_[axis - 1];
      Shape shape = weights.shape();
      Value rows =
          reshape(weights, {groups_, count_between(shape, 0, axis) / groups_, shape[axis], -1});
      const int64_t last_tap = *std::max_element(set.taps.begin(), set.taps.end());
      rows = with_length(rows, 2, std::max(shape[axis], last_tap + 1));
      const Value taps =
          integer_constant(weights.graph(), {DataType::int64, {set.phases, set.size()}}, set.taps);
      shape[0] *= set.phases;
      shape[axis] = set.size();
      weights = reshape(move_axis(gather(rows, taps, 2), 2, 1), shape);
    }
    return weights;
  }

  const Node& node_;
  const PhaseSets& sets_;
  int64_t groups_;
};

/// From [batch, positions..., group x phases... x channels] to
/// [batch, (position x phase)..., group x channels].
Value interleave(Value y, const Dims& strides, int64_t groups) {
  const int rank = strides.rank();
  Shape result{y.dim(0)};
  Dims order;
  for (int axis = 0; axis < rank; ++axis) {
    order = concatenate(order, {axis, rank + 1 + axis});
    result.push_back(y.dim(axis + 1) * strides[axis]);
  }
  // The batch goes with the first position, or three spatial axes would need rank 9.
  Shape split = concatenate(concatenate(op::spatial_dims(y.shape()), {groups}), strides);
  split[0] *= y.dim(0);
  y = transpose(reshape(y, concatenate(split, {-1})), concatenate(order, {rank, 2 * rank + 1}));
  return reshape(y, concatenate(result, {-1}));
}

/// Every choice of one set from each axis, in row-major order. None if there are too many.
std::vector<PhaseSets> choices_from(const std::vector<PhaseSets>& axes) {
  std::vector<PhaseSets> choices(1);
  for (const PhaseSets& sets : axes) {
    if (std::ssize(choices) * std::ssize(sets) > most_phase_convs) {
      return {};
    }
    std::vector<PhaseSets> longer;
    for (const PhaseSets& choice : choices) {
      for (const PhaseSet& set : sets) {
        longer.emplace_back(choice).push_back(set);
      }
    }
    choices = std::move(longer);
  }
  return choices;
}

Value as_phase_convs(const Node& node, const op::ConvTranspose& transposed) {
  const op::Window& window = transposed.window;
  std::vector<PhaseSets> axes = exact_phases(transposed);
  // Only the positions that reach the output are computed, unless a Conv would have to crop.
  Dims begin;
  Dims end;
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (is_quantized_layer(node)) {
      axes[axis] = {filled_phases(window, axis)};
    }
    const int64_t cropped = window.pad_before[axis];
    begin.push_back(cropped / window.strides[axis]);
    end.push_back(ceil_div(cropped + node.output().dim(axis + 1), window.strides[axis]));
    for (const PhaseSet& set : axes[axis]) {
      begin[axis] = std::min(begin[axis], set.reach());
      end[axis] = std::max(end[axis], set.lag + node.input(0).dim(axis + 1));
    }
  }

  Values parts;
  for (const PhaseSets& sets : choices_from(axes)) {
    parts.push_back(PhaseConv(node, sets).build(begin, end));
  }
  if (parts.empty()) {
    return {};
  }
  Value y = interleave(concat(parts, -1), window.strides, parts.size() > 1 ? 1 : transposed.groups);
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t skipped = window.pad_before[axis] - begin[axis] * window.strides[axis];
    y = slice(y, axis + 1, skipped, node.output().dim(axis + 1));
  }
  return y;
}

bool suits_phases(const Node& node, const op::Window& window) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (window.pad_before[axis] < 0 ||
        window.strides[axis] * window.dilations[axis] > widest_spacing) {
      return false;
    }
  }
  return node.input(0).count() > 0 && node.input(1).count() > 0;
}

void split_those(Graph& graph, FunctionRef<bool(const Node&)> wanted) {
  if (!has_any<op::ConvTranspose>(graph)) {
    return;
  }
  Rewriter(graph).sweep([&](const Node& node) {
    const auto* transposed = node.op.as<op::ConvTranspose>();
    const bool splits =
        transposed != nullptr && suits_phases(node, transposed->window) && wanted(node);
    return splits ? as_phase_convs(node, *transposed) : Value();
  });
}

}  // namespace

void split_conv_transposes(Graph& graph) {
  split_those(graph, [](const Node&) { return true; });
}

void split_quantized_conv_transposes(Graph& graph) {
  split_those(graph, [](const Node& node) { return is_quantized_layer(node); });
}

}  // namespace ulna
