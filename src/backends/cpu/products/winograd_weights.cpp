#include "backends/cpu/products/winograd_weights.hpp"

namespace ulna::cpu {
namespace {

/// Makes the planes of one panel from its taps, which lie kernel after kernel.
using PanelWriter = FunctionRef<void(const PanelLayout& layout, Range columns,
                                     const std::byte* kernels, std::byte* panel)>;

std::shared_ptr<const WinogradWeights> packed_by_panels(const Product& product, const Hash& key,
                                                        int64_t planes, const Target& target,
                                                        PanelWriter write_panel) {
  return target.weights.get<WinogradWeights>(key, product.weights, [&] {
    const Geometry& shape = product.geometry;
    const PanelLayout layout(planes * shape.input_channels, shape.output_channels, target.isa);
    bool is_transformable = true;
    const auto fill = [&](std::byte* panels) {
      const ConstantData weights = product.weights.read();
      for (int64_t first = 0; first < layout.columns(); first += layout.panel_columns()) {
        const Range columns{first, std::min(layout.columns(), first + layout.panel_columns())};
        const float* kernels = weights.as<float>() + first * shape.depth();
        is_transformable &= target.kernels<WinogradKernels>().is_transformable(
            kernels, columns.size() * shape.depth());
        write_panel(layout, columns, reinterpret_cast<const std::byte*>(kernels),
                    panels + layout.offset_of(first));
      }
    };
    const std::vector<double> bias = product.bias ? product.bias.reals() : std::vector<double>();
    WinogradWeights packed{
        layout, target.packed(key, layout.bytes(), fill), {bias.begin(), bias.end()}};
    packed.bias.resize(layout.padded_columns());
    if (!is_transformable) {
      packed.panels.reset();  // So they are not saved either, and a file needs no flag.
    }
    return packed;
  });
}

void pack_taps(const Geometry& shape, int64_t columns, const std::byte* kernels, std::byte* panel,
               const Target& target) {
  const int64_t k_groups = shape.taps() * shape.input_channels;
  target.kernels<OperandKernels>().pack_panel(kernels, float_bytes, k_groups * float_bytes,
                                              k_groups, columns, panel);
}

}  // namespace

std::shared_ptr<const WinogradWeights> winograd_taps(const Product& product, const Target& target) {
  const Geometry& shape = product.geometry;
  return packed_by_panels(
      product, product.key().add("winograd taps"), shape.taps(), target,
      [&](const PanelLayout&, Range columns, const std::byte* kernels, std::byte* panel) {
        pack_taps(shape, columns.size(), kernels, panel, target);
      });
}

std::shared_ptr<const WinogradWeights> winograd_points(
    const Product& product, const WinogradKernels::Transforms& transforms, const Target& target) {
  const Geometry& shape = product.geometry;
  const int64_t side = transforms.tile + 2;
  std::vector<float> taps;
  return packed_by_panels(
      product, product.key().add("winograd").add(transforms.tile), side * side, target,
      [&](const PanelLayout& layout, Range columns, const std::byte* kernels, std::byte* panel) {
        const int64_t plane = shape.input_channels * layout.width_at(columns.begin);
        taps.resize(shape.taps() * plane);
        pack_taps(shape, columns.size(), kernels, reinterpret_cast<std::byte*>(taps.data()),
                  target);
        auto* points = reinterpret_cast<float*>(panel);
        for (int64_t row = 0; row < side; ++row) {
          transforms.weights(taps.data(), plane, row, points + row * side * plane, plane);
        }
      });
}

}  // namespace ulna::cpu
