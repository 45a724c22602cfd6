#pragma once

#include <optional>

#include "builder/builder.hpp"
#include "ops/conv.hpp"

// Small questions about how a value is made, shared by the passes.

namespace ulna {

/// The node that makes a value, if it is of that kind.
const Node* producer_of(op::BinaryKind kind, Value value);
const Node* producer_of(op::UnaryKind kind, Value value);

/// Whether a value is a constant, or a dequantised one that has not been folded yet.
bool is_static(Value value);

/// The node's op on the same operands, except for the first.
Value apply_to(const Node& node, Value first);

/// Whether a constant in a file stands for this number. Exporters round to six digits or so.
bool is_about(double actual, double expected);

/// scale * x + shift
struct Linear {
  Value x;
  double scale = 1;
  double shift = 0;
};

/// Matches one float operation with a finite scalar constant that leaves the shape alone.
std::optional<Linear> as_linear(Value value);

/// kind(x, vector), where kind is one of the four basic operations.
struct Channelwise {
  op::BinaryKind kind;
  Value x;
  /// Static, and either one element or one for each index along the last axis of x.
  Value vector;
};

std::optional<Channelwise> as_channelwise(Value value);

/// What a reshape that keeps the last axis reads, or else the value itself.
Value before_channel_reshape(Value x);

/// The axis of a node's second operand that becomes the last one of its result.
int channel_axis_of_weights(const Node& node);

/// The attributes of a Conv or IntegerConv, or null.
const op::Conv* as_conv(const Node& node);

/// The op of such a node, with another window.
Op with_window(const Node& conv, const op::Window& window);

bool is_unpadded(const op::Window& window);

/// False if a window might lie wholly in the padding, where a pool has no element to give.
bool always_meets_input(const op::Window& window);

}  // namespace ulna
