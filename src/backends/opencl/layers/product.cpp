#include "backends/opencl/layers/product.hpp"

#include <algorithm>

#include "backends/opencl/layers/usual_epilogue.hpp"
#include "backends/opencl/layers/winograd.hpp"
#include "base/arithmetic.hpp"
#include "builder/builder.hpp"

// Brings convolutions and matrix products into the one form that the GEMM kernels take.

namespace ulna::opencl {
namespace {

namespace slot = op::integer_operand;

/// The most that a stored value can lie from its zero point.
int64_t reach_of(DataType dtype) { return highest(dtype) - lowest(dtype); }

/// The left operand as it is, or else a copy in the layout and type that the kernels need.
Operand left_operand(Value x, bool is_ready, const Copy& layout, const Product& product,
                     JobBuilder& builder) {
  const Operand source = builder.view(x).operand;
  const DataType storage = product.uses_tensor_cores() ? DataType::float16 : source.storage;
  return is_ready && storage == source.storage ? source : builder.repack(x, layout, storage);
}

/// One operand of a chain's anchor and of its siblings', which are constants, end to end. Zeros
/// stand in for a bias that only some have.
Value joined_operand(const Chain& chain, size_t slot) {
  Values parts{chain.anchor->input(slot)};
  for (const Chain& sibling : chain.siblings) {
    parts.push_back(sibling.anchor->input(slot));
  }
  const auto present = std::ranges::find_if(parts, [](Value part) { return !!part; });
  if (parts.size() == 1 || present == parts.end()) {
    return parts[0];
  }
  if (std::ranges::count(parts, Value()) > 0) {
    std::ranges::replace(parts, Value(), full(present->graph(), present->type(), 0));
  }
  return concat(parts, 0);
}

bool is_pointwise(const op::Window& window) {
  const op::Window plain = op::Window::of_size(filled(window.rank(), 1));
  return window.size == plain.size && window.strides == plain.strides &&
         window.pad_before == plain.pad_before && window.pad_after == plain.pad_after;
}

/// The axes of the result's batch, with the strides of a matrix operand along them.
std::vector<Copy::Axis> batch_axes(const Shape& operand, const Shape& result) {
  const int rank = result.rank() - 2;
  const Shape matrix = subrange(operand, operand.rank() - 2, operand.rank());
  const Dims strides = broadcast_strides(operand, concatenate(subrange(result, 0, rank), matrix));
  std::vector<Copy::Axis> axes;
  axes.reserve(rank + 2);
  for (int axis = 0; axis < rank; ++axis) {
    axes.push_back({result[axis], strides[axis]});
  }
  return axes;
}

}  // namespace

Product::Product(const Node& node, int64_t depth, JobBuilder& builder)
    : node_(node), builder_(builder) {
  if (const auto* conv = node.op.as<op::IntegerConv>()) {
    output_ = &conv->output;
  } else if (const auto* matmul = node.op.as<op::IntegerMatMul>()) {
    output_ = &matmul->output;
  }
  builder.require_loop(depth);
  weights_ = joined_operand(builder.chain(), 1);
  bias_ = joined_operand(builder.chain(), is_integer() ? size_t{slot::bias} : 2);
  if (is_integer()) {
    const DataType weights = weights_.dtype();
    const int64_t largest_term = reach_of(node.input(slot::input).dtype()) * reach_of(weights);
    sum_ = depth <= highest(DataType::int32) / largest_term ? DataType::int32 : DataType::int64;
    weight_storage_ = is_8_bit(weights) ? DataType::int16 : DataType::int32;
  } else if (builder.target().precision == Precision::fp16) {
    weight_storage_ = DataType::float16;
  }
}

bool Product::uses_tensor_cores() const {
  return weight_storage_ == DataType::float16 && builder_.traits().has_inline_ptx;
}

Parameters Product::parameters() const {
  Parameters parameters;
  parameters.define("SUM", type_name(sum_));
  if (is_integer()) {
    parameters.define("QUANTIZED").reads("x_zero", builder_.operand(node_.input(slot::input_zero)));
  }
  return parameters;
}

Operand Product::pack_weights(const Copy& layout, DataType storage, bool meet_padding) const {
  const Value zeros = is_integer() ? node_.input(slot::weight_zeros) : Value();
  return builder_.repack(weights_, layout, storage, zeros, meet_padding && !is_integer());
}

void Product::pack_matrix(Gemm& gemm, Copy layout, bool meet_padding) const {
  const size_t depth_axis = layout.axes.size() - 2;
  const Copy::Axis depth = layout.axes[depth_axis];
  const bool takes_dots = builder_.traits().uses_byte_dots() && sum_ == DataType::int32 &&
                          is_8_bit(gemm.x.storage) && is_8_bit(weights_.dtype()) &&
                          depth.size == depth.extent && layout.axes.size() < Shape::max_rank;
  if (!takes_dots) {
    gemm.w = pack_weights(layout, weight_storage_, meet_padding);
    return;
  }
  layout.axes[depth_axis] = {depth.extent / 4, depth.from_stride * 4};
  layout.axes.push_back({4, depth.from_stride});
  gemm.w = builder_.repack(weights_, layout, weights_.dtype());
  gemm.arithmetic = Arithmetic::bytes;
  if (const Value zeros = node_.input(slot::weight_zeros); zeros && !is_constant_within(zeros, 1)) {
    gemm.w_zeros = builder_.operand(zeros);
  }
}

Epilogue Product::complete_epilogue(int width, bool is_varied) const {
  const Shape& y = node_.output().shape();
  Epilogue epilogue(sum_, width, bias_ ? bias_.count() : last(y));
  if (is_varied && node_.op.as<op::Conv>() && complete_as_usual(epilogue, bias_, builder_)) {
    return epilogue;
  }
  const auto per_channel = [&](Value values) {
    return epilogue.element(builder_.operand(values), values.shape(), y);
  };
  if (bias_) {
    const DataType total = is_integer() ? DataType::int64 : DataType::float32;
    epilogue.append(total,
                    format("({}){} + {}", type_name(total), epilogue.value(), per_channel(bias_)));
  }
  if (const Value multipliers = is_integer() ? node_.input(slot::multipliers) : Value()) {
    epilogue.requantize(format("(float){} * {}", epilogue.value(), per_channel(multipliers)),
                        *output_);
  } else if (is_integer()) {
    epilogue.append(DataType::int32, epilogue.value());
  }
  builder_.complete(epilogue);
  return epilogue;
}

int64_t Gemm::w_stride() const { return round_up(columns, 8); }

void Gemm::reads_matrix(int64_t x_stride) {
  window.define("SPATIAL", 0).size("x_stride", x_stride);
}

bool has_padding(const op::Window& window) {
  const Dims zeros = filled(window.rank(), 0);
  return window.pad_before != zeros || window.pad_after != zeros;
}

void add_conv(const Node& node, JobBuilder& builder) {
  const auto* transposed = node.op.as<op::ConvTranspose>();
  const auto* integer = node.op.as<op::IntegerConv>();
  const auto [window, groups] = transposed ? op::Conv{transposed->window, transposed->groups}
                                           : (integer ? integer->conv : *node.op.as<op::Conv>());
  const Value x = node.input(0);
  const Shape& y = node.output().shape();
  const int64_t channels = x.dim(-1) / groups;
  const int64_t taps = window.size.count();
  if (channels == 1 && groups > 1 && window.rank() <= 2 && transposed == nullptr &&
      taps <= longest_plain_product) {
    return add_depthwise(node, window, builder);
  }

  const int64_t run = round_up(channels, 4);
  const Product product(node, taps * channels, builder);
  Gemm gemm{groups, y.count() / last(y), last(y) / groups, taps * run, run, product.sum()};
  gemm.is_grouped = true;
  gemm.channel_batch = gemm.columns;

  Copy pixels = Copy::of(builder.view(x), x.shape());
  const int64_t channel_stride = pixels.axes.back().from_stride;
  pixels.axes.back() = {groups, channels * channel_stride};
  pixels.axes.push_back({run, channel_stride, channels});
  gemm.x = left_operand(x, run == channels, pixels, product, builder);
  gemm.x_batch = run;

  const int64_t filter = taps * channels;
  Copy filters;
  filters.axes = {
      {.extent = groups, .from_stride = gemm.columns * filter, .zero_stride = gemm.columns},
      {.extent = taps, .from_stride = channels},
      {.extent = run, .from_stride = 1, .size = channels},
      {.extent = gemm.w_stride(), .from_stride = filter, .size = gemm.columns, .zero_stride = 1}};
  // A transposed window also meets the gaps between the pixels.
  const bool meets_padding =
      has_padding(window) || (transposed != nullptr && !is_pointwise(window));
  product.pack_matrix(gemm, filters, meets_padding);
  gemm.w_batch = gemm.depth * gemm.w_stride();

  if (is_pointwise(window)) {
    gemm.reads_matrix(groups * run);
  } else {
    gemm.window = window_parameters(window, x.shape(), y, groups * run).divisor("channels", run);
    gemm.window_description = format(" window {} by {}", window.size, window.strides);
    if (meets_padding && product.must_skip_padding(gemm.w)) {
      gemm.window.define("SKIPS_PADDING");
    }
    if (transposed != nullptr) {
      gemm.window.define("TRANSPOSED");
      gemm.window_description += " transposed";
    }
  }
  add_gemm(gemm, product, builder, winograd_for(node, gemm, builder));
}

void add_matmul(const Node& node, JobBuilder& builder) {
  const auto* integer = node.op.as<op::IntegerMatMul>();
  const bool transposes = (integer ? integer->matmul : *node.op.as<op::MatMul>()).transpose_b;
  const Value a = node.input(0);
  const Value b = node.input(1);
  const Shape& y = node.output().shape();
  const int64_t depth = a.dim(-1);
  const int64_t columns = last(y);
  const Product product(node, depth, builder);

  // With one right matrix, all the left ones are one.
  const bool shares_b = b.count() == depth * columns;
  const int64_t rows = shares_b ? y.count() / columns : a.dim(-2);
  Gemm gemm{y.count() / (rows * columns), rows,         columns, round_up(depth, 4),
            round_up(depth, 4),           product.sum()};
  gemm.reads_matrix(gemm.depth);

  const bool shares_a = a.count() == rows * depth;
  Copy left;
  left.axes = shares_a ? std::vector<Copy::Axis>() : batch_axes(a.shape(), y);
  left.axes.insert(left.axes.end(), {{rows, depth}, {gemm.depth, 1, depth}});
  gemm.x = left_operand(a, left.count() == a.count(), left, product, builder);
  gemm.x_batch = shares_a ? 0 : rows * gemm.depth;

  Copy right;
  right.axes = shares_b ? std::vector<Copy::Axis>() : batch_axes(b.shape(), y);
  if (const int64_t siblings = std::ssize(builder.chain().siblings); siblings > 0) {
    gemm.batches += siblings;
    gemm.channel_batch = columns;
    right.axes = {{gemm.batches, b.count()}};
  }
  right.axes.push_back({gemm.depth, transposes ? 1 : columns, depth});
  right.axes.push_back({gemm.w_stride(), transposes ? depth : 1, columns, 0, 1});
  const bool is_ready = !b.constant() && !transposes && right.count() == b.count() &&
                        builder.operand(b).storage == product.weight_storage() && !integer;
  if (is_ready) {
    gemm.w = builder.operand(b);
  } else {
    product.pack_matrix(gemm, right);
  }
  gemm.w_batch = gemm.depth * gemm.w_stride();
  add_gemm(gemm, product, builder);
}

}  // namespace ulna::opencl
