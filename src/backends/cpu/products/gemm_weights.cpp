#include "backends/cpu/products/gemm_weights.hpp"

#include "backends/cpu/bfloat_operands.hpp"
#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/kernels/long_sums.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

PanelLayout layout_for(Dot dot, const Geometry& geometry, const Target& target) {
  const WindowRuns runs(geometry);
  const int64_t element_bytes = dot == Dot::floats ? float_bytes : (takes_bytes(dot) ? 1 : 2);
  const int64_t run_k_groups = round_up(ceil_div(runs.elements * element_bytes, k_group_bytes),
                                        target.kernels<GemmKernels>().form(dot).k_granule);
  return {runs.count * run_k_groups, geometry.output_channels / geometry.groups, target.isa};
}

void pack_floats(const Product& product, const GemmWeights& packed, std::byte* panels) {
  const PanelLayout& layout = packed.layout;
  const SharedBytes weights = product.weights.bytes();
  const int64_t k_stride = (product.depth_major ? layout.columns() : 1) * float_bytes;
  const int64_t column_stride = (product.depth_major ? 1 : layout.k_groups()) * float_bytes;
  for (int64_t group = 0; group < packed.groups; ++group) {
    layout.pack(weights.begin() + group * layout.columns() * layout.k_groups() * float_bytes,
                k_stride, column_stride, {0, layout.columns()}, panels + group * layout.bytes());
  }
}

void pack_halves(const Product& product, const GemmWeights& packed, const Target& target,
                 std::byte* panels) {
  const WindowRuns runs(product.geometry);
  const ConstantData weights = product.weights_by_channel();
  const auto round = target.kernels<OperandKernels>().recode(DataType::float32, DataType::float16);
  const auto write_run = [&](int64_t channel, int64_t run, std::byte* halves) {
    round(weights.as<float>() + (channel * runs.count + run) * runs.elements, halves, runs.elements,
          0);
  };
  packed.pack_runs(runs.count, target, panels, write_run);
}

/// From the one panel, so that a saved model's own weights need not be read.
std::vector<float> columns_of(const GemmWeights& packed, int lanes) {
  const int64_t depth = packed.layout.k_groups();
  const auto* panel = reinterpret_cast<const float*>(packed.panel(0, 0));
  std::vector<float> columns(packed.layout.columns() * depth);
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    columns[i] = panel[i % depth * lanes + i / depth];
  }
  return columns;
}

void pack_bfloats(const Product& product, const GemmWeights& packed, const Target& target,
                  std::byte* panels) {
  const PanelLayout& layout = packed.layout;
  const WindowRuns runs(product.geometry);
  const int64_t depth = product.geometry.depth();
  const ConstantData weights = product.weights.read();
  for (int64_t group = 0; group < packed.groups; ++group) {
    BfloatOperands(target.isa)
        .pack({.data = weights.as<float>() + group * layout.columns() * depth,
               .depth_stride = product.depth_major ? layout.columns() : 1,
               .column_stride = product.depth_major ? 1 : depth,
               .run_elements = runs.elements,
               .runs = runs.count},
              layout, panels + group * layout.bytes());
  }
}

Dot real_dot(const Geometry& geometry, const Target& target) {
  if (target.precision == Precision::bf16) {
    return Dot::bfloats;
  }
  // An odd run of halves would end in a zero weight, and take in a NaN from the next pixel.
  const bool is_even = WindowRuns(geometry).elements % 2 == 0;
  return target.precision == Precision::fp16 && is_even ? Dot::halves : Dot::floats;
}

GemmWeights pack_real_weights(const Product& product, const Hash& key, const Target& target) {
  GemmWeights packed(real_dot(product.geometry, target), product.geometry, target);
  packed.panels = target.packed(key, packed.panels_bytes(), [&](std::byte* panels) {
    if (packed.dot == Dot::bfloats) {
      pack_bfloats(product, packed, target, panels);
    } else if (packed.dot == Dot::halves) {
      pack_halves(product, packed, target, panels);
    } else {
      pack_floats(product, packed, panels);
    }
  });
  if (thin_cycles(product.geometry, target)) {
    packed.thin_columns = columns_of(packed, target.kernels<GemmKernels>().lanes);
  }
  const ConstantData bias = product.bias ? product.bias.read() : ConstantData();
  packed.bias = packed.by_padded_column(bias.as<int32_t>());
  return packed;
}

Hash gemm_key(const Product& product, const Target& target) {
  Hash key = product.key().add("gemm");
  if (product.is_integer() || target.precision != Precision::fp32) {
    key.add(WindowRuns(product.geometry).count);
  }
  return key;
}

}  // namespace

WindowRuns::WindowRuns(const Geometry& geometry) {
  // A line of one pixel makes the rows of the window adjacent too, but that would tie the packing
  // to the input's size.
  taps_per_run = geometry.groups == 1 && geometry.x.dilation == 1 ? geometry.x.window : 1;
  count = geometry.taps() / taps_per_run;
  elements = taps_per_run * geometry.input_channels / geometry.groups;
}

std::optional<double> thin_cycles(const Geometry& geometry, const Target& target) {
  const int lanes = target.kernels<GemmKernels>().lanes;
  if (target.precision != Precision::fp32 || geometry.groups != 1 ||
      geometry.output_channels >= lanes || geometry.depth() > most_float_products) {
    return std::nullopt;
  }
  const auto cycles = [](int64_t multiply_adds, double finish) {
    return static_cast<double>(multiply_adds) / cost::multiply_adds_per_cycle + finish;
  };
  const WindowRuns runs(geometry);
  const double thin =
      static_cast<double>(geometry.output_channels) *
      cycles(runs.count * ceil_div(runs.elements, lanes), cost::cycles_per_thin_result);
  const double plain = cycles(geometry.depth(), cost::cycles_per_result);
  return thin < cost::clear_win * plain ? std::optional(thin) : std::nullopt;
}

GemmWeights::GemmWeights(Dot dot, const Geometry& geometry, const Target& target)
    : dot(dot), layout(layout_for(dot, geometry, target)), groups(geometry.groups) {}

void GemmWeights::pack_runs(int64_t runs, const Target& target, std::byte* place,
                            RunWriter write_run) const {
  const auto& kernels = target.kernels<OperandKernels>();
  const int64_t column_bytes = layout.k_groups() * k_group_bytes;
  const int64_t panel_bytes = layout.panel_columns() * column_bytes;
  std::vector<std::byte> columns(panel_bytes);
  const std::shared_ptr<void> wide = allocate(narrowing_offset ? panel_bytes : 0);

  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t first = 0; first < layout.columns(); first += layout.panel_columns()) {
      const int64_t count = std::min(layout.panel_columns(), layout.columns() - first);
      for (int64_t i = 0; i < count * runs; ++i) {
        write_run(group * layout.columns() + first + i / runs, i % runs,
                  &columns[i * (column_bytes / runs)]);
      }
      std::byte* panel = place + panel_offset(group, first);
      auto* packed = narrowing_offset ? static_cast<std::byte*>(wide.get()) : panel;
      kernels.pack_panel(columns.data(), k_group_bytes, column_bytes, layout.k_groups(), count,
                         packed);
      target.kernels<GemmKernels>().arrange(dot, packed, layout.k_groups(), count);
      if (narrowing_offset) {
        const auto narrow = kernels.recode(DataType::int16, DataType::int8);
        narrow(packed, panel, stored(layout.width_at(first) * column_bytes), *narrowing_offset);
      }
    }
  }
}

size_t GemmWeights::byte_size() const {
  const size_t by_column =
      bias.size() + multipliers.size() + column_sums.size() + thin_columns.size();
  const bool is_integer = dot == Dot::words || takes_bytes(dot);
  return (is_integer ? 0 : panels_bytes()) + joins.size() + by_column * sizeof(int32_t);
}

std::shared_ptr<const GemmWeights> gemm_weights(const LayerSpec& spec, const Target& target) {
  const Product& product = spec.product;
  const Hash key = gemm_key(product, target);
  return target.weights.get<GemmWeights>(key, product.weights, [&] {
    return product.is_integer() ? pack_integer_weights(spec, target)
                                : pack_real_weights(product, key, target);
  });
}

bool has_saved_gemm_weights(const Product& product, const Target& target) {
  return target.has_saved(gemm_key(product, target));
}

ElementFormat operand_format(Dot dot, const ElementFormat& natural, const GemmKernels& kernels) {
  if (dot == Dot::words) {
    return {DataType::int16};
  }
  if (dot == Dot::bfloats) {
    return {DataType::bfloat16};
  }
  if (!takes_bytes(dot)) {
    return {dot == Dot::halves ? DataType::float16 : DataType::float32};
  }
  const DataType dtype = kernels.signed_bytes ? DataType::int8 : DataType::uint8;
  return {dtype, static_cast<int32_t>(natural.zero_point + lowest(dtype) - lowest(natural.dtype))};
}

}  // namespace ulna::cpu
