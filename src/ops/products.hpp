#pragma once

#include <vector>

#include "ops/conv.hpp"
#include "ops/matmul.hpp"

// The shapes and sums of Conv and MatMul, which their integer forms share.

namespace ulna::op {

/// A tensor's elements in the domain in which they are summed: double or int64.
template <class T>
struct Factor {
  Shape shape;
  std::vector<T> values;
};

Shape product_shape(const Conv& conv, const Shape& x, const Shape& w);
Shape product_shape(const MatMul& matmul, const Shape& a, const Shape& b);

/// The result without the bias.
template <class T>
std::vector<T> product_sums(const Conv& conv, const Factor<T>& x, const Factor<T>& w);
template <class T>
std::vector<T> product_sums(const MatMul& matmul, const Factor<T>& a, const Factor<T>& b);

/// Operand `index`, if it is there, must hold one element for each output channel.
void require_per_channel(InputTypes in, size_t index, DataType dtype, const Shape& result,
                         std::string_view what);

/// Writes the sums, plus operand 2 along the last axis if it is there.
template <class T>
void store_with_bias(const std::vector<T>& sums, Inputs in, const MutableTensorView& y);

}  // namespace ulna::op
