#include "ops/roi_align.hpp"

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/image.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/workloads.hpp"
#include "ops/checks.hpp"

namespace ulna::cpu {
namespace {

/// A bin is one blend of the pixels under it, with all channels at once.
class RegionPooling final : public Workload {
 public:
  RegionPooling(const Node& node, const Target& target)
      : op_(*node.op.as<op::RoiAlign>()),
        x_(node.input(0).shape()),
        regions_(node.output().dim(0)),
        blend_(target.kernels<ImageKernels>().blend),
        threads_(target.threads) {}

  std::vector<MemoryInfo> memory() const override {
    return {scratch_of(threads_ * thread_words() * sizeof(double))};
  }

  void run(const Invocation& call) const override {
    check_regions(call);
    const int64_t bins = op_.height * op_.width;
    const double cycles = 200 + 2 * static_cast<double>(x_[3]);
    parallel_for(call.threads, regions_ * bins, cycles, [&](Range range, int thread) {
      double* scratch = reinterpret_cast<double*>(call.scratch) + thread * thread_words();
      for (int64_t bin = range.begin; bin < range.end; ++bin) {
        pool(call, bin, scratch);
      }
    });
  }

 private:
  /// A double for each row's and column's weight, then a float weight and an index for each pixel.
  int64_t thread_words() const { return x_[1] + x_[2] + x_[1] * x_[2]; }

  /// Axis 1 is down the image, and axis 2 across it.
  op::BinSide side_of(const Invocation& call, int64_t region, int axis, int64_t bin) const {
    const float* box = call.input<float>(1) + 4 * region + (axis == 1 ? 1 : 0);
    const float size = box[2] / static_cast<float>(axis == 1 ? op_.height : op_.width);
    return {box[0] + static_cast<float>(bin) * size, size, op_.samples, x_[axis]};
  }

  int64_t image_of(const Invocation& call, int64_t region) const {
    return op::checked_index(call.input<int64_t>(2)[region], x_[0]);
  }

  /// Tasks must not throw. If the first and last bins are finite, all are.
  void check_regions(const Invocation& call) const {
    for (int64_t region = 0; region < regions_; ++region) {
      image_of(call, region);
      side_of(call, region, 1, 0);
      side_of(call, region, 1, op_.height - 1);
      side_of(call, region, 2, 0);
      side_of(call, region, 2, op_.width - 1);
    }
  }

  /// Sets the mean weight of each pixel that the samples touch, and gives the range of those.
  static Range weigh(const op::BinSide& side, double* weights) {
    const int64_t count = side.sample_count();
    if (count == 0) {
      return {};
    }
    const auto [low, high] =
        std::minmax({side.taps(0)[0].index, side.taps(0)[1].index, side.taps(count - 1)[0].index,
                     side.taps(count - 1)[1].index});
    std::fill(weights + low, weights + high + 1, 0);
    for (int64_t sample = 0; sample < count; ++sample) {
      for (const op::BinSide::WeightedIndex& tap : side.taps(sample)) {
        weights[tap.index] += tap.weight / static_cast<double>(count);
      }
    }
    return {low, high + 1};
  }

  void pool(const Invocation& call, int64_t bin, double* scratch) const {
    const int64_t region = bin / op_.width / op_.height;
    double* row_weights = scratch;
    double* column_weights = row_weights + x_[1];
    auto* weights = reinterpret_cast<float*>(column_weights + x_[2]);
    auto* pixels = reinterpret_cast<int32_t*>(weights + x_[1] * x_[2]);
    const Range rows = weigh(side_of(call, region, 1, bin / op_.width % op_.height), row_weights);
    const Range columns = weigh(side_of(call, region, 2, bin % op_.width), column_weights);
    int64_t taps = 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        weights[taps] = static_cast<float>(row_weights[row] * column_weights[column]);
        pixels[taps] = static_cast<int32_t>(row * x_[2] + column);
        taps += weights[taps] != 0 ? 1 : 0;
      }
    }
    blend_({.x = call.input<float>(0) + image_of(call, region) * count_between(x_, 1, 4),
            .y = call.output<float>() + bin * x_[3],
            .rows = 1,
            .width = x_[3],
            .taps = taps,
            .indices = pixels,
            .weights = weights});
  }

  op::RoiAlign op_;
  Shape x_;
  int64_t regions_;
  decltype(ImageKernels::blend) blend_;
  int64_t threads_;
};

}  // namespace

WorkloadPtr make_roi_align(const Node& node, const Target& target) {
  const Value x = node.input(0);
  if (node.op.as<op::RoiAlign>()->takes_max || x.dtype() != DataType::float32 ||
      node.input(1).dtype() != DataType::float32 || node.input(2).dtype() != DataType::int64 ||
      x.dim(1) * x.dim(2) > INT32_MAX) {
    return nullptr;
  }
  return std::make_shared<RegionPooling>(node, target);
}

}  // namespace ulna::cpu
