#include "backends/cpu/products/prologue.hpp"

#include "backends/cpu/halves/half_form.hpp"
#include "ops/movement.hpp"

namespace ulna::cpu {
namespace {

struct ByChannel {
  Value x;
  /// A value for each channel, or for each image and channel.
  Value vectors;
};

std::optional<ByChannel> by_channel(const Node* node, op::BinaryKind kind) {
  const auto* binary = node != nullptr ? node->op.as<op::Binary>() : nullptr;
  if (binary == nullptr || binary->kind != kind) {
    return std::nullopt;
  }
  const Shape& shape = node->output().shape();
  const int whole = node->input(0).shape() == shape ? 0 : 1;
  const Value vectors = node->input(1 - whole);
  if (node->input(whole).shape() != shape || vectors.rank() == 0 ||
      vectors.dim(-1) != last(shape)) {
    return std::nullopt;
  }
  const int64_t images = shape.rank() > 2 && vectors.rank() == shape.rank() ? vectors.dim(0) : 1;
  if (vectors.count() != images * last(shape)) {
    return std::nullopt;
  }
  return ByChannel{node->input(whole), vectors};
}

}  // namespace

std::optional<Prologue> Prologue::take(Value input, const Neighbours& neighbours,
                                       const Target& target, Fused& fused) {
  Prologue prologue;
  std::vector<const Node*> nodes;
  const Node* node = neighbours.private_producer(input);
  if (const auto* unary = node != nullptr ? node->op.as<op::Unary>() : nullptr;
      unary != nullptr && unary->kind == op::UnaryKind::clamp) {
    prologue.low_ = unary->alpha;
    prologue.high_ = unary->beta;
    nodes.push_back(node);
    node = neighbours.private_producer(node->input(0));
  }
  prologue.channels_ = input.dim(-1);
  const std::optional<ByChannel> shift = by_channel(node, op::BinaryKind::add);
  if (shift && shift->vectors.count() == prologue.channels_) {
    nodes.push_back(node);
    node = neighbours.private_producer(shift->x);
  }
  const std::optional<ByChannel> scale = by_channel(node, op::BinaryKind::multiply);
  if (!scale) {
    return std::nullopt;
  }
  nodes.push_back(node);

  Values parts{scale->x};
  node = neighbours.private_producer(scale->x);
  if (const auto* concat = node != nullptr ? node->op.as<op::Concat>() : nullptr;
      concat != nullptr && concat->axis == input.rank() - 1) {
    nodes.push_back(node);
    parts = node->inputs;
  }
  for (const Value part : parts) {
    prologue.parts_.push_back({add_input(fused.inputs, part), part.dim(-1)});
  }
  prologue.scale_slot_ = add_input(fused.inputs, scale->vectors);
  prologue.shift_slot_ = shift ? add_input(fused.inputs, shift->vectors) : -1;
  prologue.pixels_per_scale_ = input.count() / scale->vectors.count();
  prologue.affine_ = target.kernels<ElementwiseKernels>().affine;
  fused.nodes.insert(fused.nodes.end(), nodes.begin(), nodes.end());
  return prologue;
}

void Prologue::read_halves(uint64_t slots, const Target& target) {
  for (Part& part : parts_) {
    if (HalfOperands{slots}.has_input(part.slot)) {
      part.widen = target.kernels<OperandKernels>().recode(DataType::float16, DataType::float32);
    }
  }
}

void Prologue::compute(Range pixels, float* target, const Invocation& call) const {
  for_each_row(pixels, pixels_per_scale_, [&](int64_t image, Range within) {
    const int64_t first = image * pixels_per_scale_ + within.begin;
    int64_t channel = 0;
    for (const Part& part : parts_) {
      float* y = target + (first - pixels.begin) * channels_ + channel;
      BlockOperand x{call.input<float>(part.slot) + first * part.channels, part.channels};
      if (builds_halves && part.widen != nullptr) {
        for (int64_t row = 0; row < within.size(); ++row) {
          part.widen(call.input<uint16_t>(part.slot) + (first + row) * part.channels,
                     y + row * channels_, part.channels, 0);
        }
        x = {y, channels_};
      }
      affine_({.x = x,
               .scale = call.input<float>(scale_slot_) + image * channels_ + channel,
               .shift = shift_slot_ < 0 ? nullptr : call.input<float>(shift_slot_) + channel,
               .low = low_,
               .high = high_,
               .y = y,
               .y_row_stride = channels_,
               .rows = within.size(),
               .columns = part.channels});
      channel += part.channels;
    }
  });
}

}  // namespace ulna::cpu
