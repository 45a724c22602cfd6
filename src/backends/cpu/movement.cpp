#include "ops/movement.hpp"

#include <atomic>
#include <cstring>

#include "backends/cpu/copies.hpp"
#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/fusion.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/workloads.hpp"
#include "ops/checks.hpp"
#include "ops/gather.hpp"

namespace ulna::cpu {
namespace {

/// All modes but `constant` copy from the output itself, in order, as their evaluation does.
WorkloadPtr make_repeating_pad(const Node& node) {
  return workload_of([pad = *node.op.as<op::Pad>(), from = node.input(0).type(),
                      to = node.output().shape()](const Invocation& call) {
    const TensorView x(from.dtype, from.shape, call.inputs[0]);
    const MutableTensorView y(from.dtype, to, call.outputs[0]);
    const TensorView* operands[] = {&x};
    pad.evaluate(Inputs(operands), {&y, 1});
  });
}

/// For a copy that writes each dense row a few times over, as Tile does. `Copies` would pay for a
/// new run at every row. Null for any other copy, and for rows too short to be worth a memcpy.
WorkloadPtr make_repeated_rows(const op::StridedCopy& copy, const TensorType& x) {
  const Walk elements(copy.shape, {copy.source_strides(x.shape)});
  const Shape& shape = elements.shape();
  const Dims strides = elements.strides(0);
  const int axis = shape.rank() - 2;
  const auto size = static_cast<int64_t>(size_of(x.dtype));
  const int64_t row_bytes = last(shape) * size;
  if (axis < 1 || strides[axis] != 0 || last(strides) != 1 || shape[axis] >= shape[axis - 1] ||
      row_bytes < int64_t{default_alignment}) {
    return nullptr;
  }
  const Walk rows(subrange(shape, 0, axis), {subrange(strides, 0, axis)});
  return workload_of([=, repeats = shape[axis],
                      origin = copy.source_offset(x.shape)](const Invocation& call) {
    const double cycles = copy_cycles_per_byte * static_cast<double>(repeats * row_bytes);
    parallel_for(call.threads, rows.count(), cycles, [&](Range range, int) {
      std::byte* y = call.output() + range.begin * repeats * row_bytes;
      rows.for_each_run(range.begin, range.end, [&](const Walk::Offsets& at, int64_t count) {
        for (int64_t row = 0; row < count; ++row) {
          const std::byte* source = call.input(0) + (origin + at[0] + row * rows.steps()[0]) * size;
          for (int64_t i = 0; i < repeats; ++i, y += row_bytes) {
            std::memcpy(y, source, row_bytes);
          }
        }
      });
    });
  });
}

/// Sees x as [batches, outer, indexed axes..., inner], and y as [batches, outer, picks, inner].
class Gathering final : public Workload {
 public:
  Gathering(const Node& node, int batch_dims, int first_axis, int axes)
      : is_wide_(node.input(1).dtype() == DataType::int64) {
    const Shape& x = node.input(0).shape();
    batches_ = count_between(x, 0, batch_dims);
    outer_ = count_between(x, batch_dims, first_axis);
    sizes_ = subrange(x, first_axis, first_axis + axes);
    picks_ = node.input(1).count() / axes / batches_;
    inner_bytes_ = count_between(x, first_axis + axes, x.rank()) *
                   static_cast<int64_t>(size_of(node.output().dtype()));
  }

  std::vector<MemoryInfo> memory() const override {
    return {scratch_of(batches_ * picks_ * sizeof(int64_t))};
  }

  void run(const Invocation& call) const override {
    const bool picks_words =
        is_wide_ && outer_ == 1 && sizes_.rank() == 1 && inner_bytes_ == sizeof(uint32_t);
    if (picks_words && gather_words(call)) {
      return;
    }
    auto* offsets = reinterpret_cast<int64_t*>(call.scratch);
    if (is_wide_) {
      find_offsets(call.input<int64_t>(1), offsets);
    } else {
      find_offsets(call.input<int32_t>(1), offsets);
    }
    const int64_t block_bytes = sizes_.count() * inner_bytes_;
    const double cycles = 1 + copy_cycles_per_byte * static_cast<double>(inner_bytes_);
    parallel_for(call.threads, batches_ * outer_ * picks_, cycles, [&](Range range, int) {
      for_each_row(range, picks_, [&](int64_t block, Range picks) {
        copy_picks(
            call.input(0) + block * block_bytes,
            {offsets + block / outer_ * picks_ + picks.begin, static_cast<size_t>(picks.size())},
            call.output() + (block * picks_ + picks.begin) * inner_bytes_);
      });
    });
  }

 private:
  /// Where an index serves for one element, as in GatherElements, a list of offsets would double
  /// the work. False if an index is out of range, which `find_offsets` then reports.
  bool gather_words(const Invocation& call) const {
    std::atomic<bool> all_inside = true;
    constexpr double cycles_per_word = 2;
    parallel_for(call.threads, batches_ * picks_, cycles_per_word, [&](Range range, int) {
      for_each_row(range, picks_, [&](int64_t batch, Range picks) {
        const int64_t size = sizes_[0];
        const std::byte* x = call.input(0) + batch * size * sizeof(uint32_t);
        const int64_t* indices = call.input<int64_t>(1) + batch * picks_;
        std::byte* y = call.output() + batch * picks_ * sizeof(uint32_t);
        for (int64_t i = picks.begin; i < picks.end; ++i) {
          const int64_t index = indices[i] < 0 ? indices[i] + size : indices[i];
          if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(size)) {
            all_inside = false;
            return;
          }
          std::memcpy(y + i * sizeof(uint32_t), x + index * sizeof(uint32_t), sizeof(uint32_t));
        }
      });
    });
    return all_inside;
  }

  /// This comes before the tasks, which must not throw.
  template <class Index>
  void find_offsets(const Index* indices, int64_t* offsets) const {
    for (int64_t pick = 0; pick < batches_ * picks_; ++pick) {
      int64_t position = 0;
      for (const int64_t size : sizes_) {
        position = position * size + op::checked_index(*indices++, size);
      }
      offsets[pick] = position * inner_bytes_;
    }
  }

  void copy_picks(const std::byte* source, std::span<const int64_t> offsets,
                  std::byte* target) const {
    const auto copy = [&](auto bytes) {
      for (const int64_t offset : offsets) {
        std::memcpy(target, source + offset, bytes);
        target += bytes;
      }
    };
    // With a constant size, a copy is one move and not a call.
    switch (inner_bytes_) {
      case 1:
        return copy(std::integral_constant<size_t, 1>());
      case 4:
        return copy(std::integral_constant<size_t, 4>());
      case 8:
        return copy(std::integral_constant<size_t, 8>());
      default:
        return copy(inner_bytes_);
    }
  }

  bool is_wide_;
  int64_t batches_;
  int64_t outer_;
  Dims sizes_;
  int64_t picks_;
  int64_t inner_bytes_;
};

WorkloadPtr make_gathering(const Node& node, int batch_dims, int first_axis, int axes) {
  const DataType index_type = node.input(1).dtype();
  if (index_type != DataType::int32 && index_type != DataType::int64) {
    return nullptr;
  }
  return std::make_shared<Gathering>(node, batch_dims, first_axis, axes);
}

}  // namespace

WorkloadPtr make_view(const Node& node, const Target&) {
  const size_t bytes = node.output().type().byte_size();
  const auto run = [bytes](const Invocation& call) {
    if (call.outputs[0] != call.inputs[0]) {
      std::memcpy(call.outputs[0], call.inputs[0], bytes);
    }
  };
  return workload_of(
      run, {{.output_slot = 0, .size = bytes, .sharing = Sharing::view, .shared_inputs = 1}});
}

WorkloadPtr make_strided_copy(const Node& node, const Target& target) {
  const auto& copy = *node.op.as<op::StridedCopy>();
  const Shape& x = node.input(0).shape();
  if (copy.keeps_order(x)) {
    return make_view(node, target);
  }
  if (WorkloadPtr repeated = make_repeated_rows(copy, node.input(0).type())) {
    return repeated;
  }
  auto copies = std::make_shared<Copies>(node.output());
  copies->add(0, copy.source_offset(x), copy.source_strides(x), copy.shape, 0);
  return copies;
}

WorkloadPtr make_pad(const Node& node, const Target&) {
  const auto& pad = *node.op.as<op::Pad>();
  if (pad.mode != op::PadMode::constant) {
    return make_repeating_pad(node);
  }
  const Shape& x = node.input(0).shape();
  auto copies = std::make_shared<Copies>(node.output());
  // The borders are cut off the output, along one axis after another, until the input is left.
  Shape left = node.output().shape();
  const Dims strides = strides_of(left);
  const Dims repeat = filled(x.rank(), 0);
  int64_t origin = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    left[axis] = pad.before[axis];
    copies->add(1, 0, repeat, left, origin);
    origin += pad.before[axis] * strides[axis];
    left[axis] = pad.after[axis];
    copies->add(1, 0, repeat, left, origin + x[axis] * strides[axis]);
    left[axis] = x[axis];
  }
  copies->add(0, 0, strides_of(x), x, origin);
  return copies;
}

WorkloadPtr make_gather(const Node& node, const Target&) {
  const auto& gather = *node.op.as<op::Gather>();
  return make_gathering(node, gather.batch_dims, gather.axis, 1);
}

std::optional<Fused> fuse_lookup(const Node& node, const Neighbours&, const Target& target) {
  if (node.op.as<op::Gather>() == nullptr || !node.input(0).constant()) {
    return std::nullopt;
  }
  const WorkloadPtr gather = make_gather(node, target);
  if (!gather) {
    return std::nullopt;
  }
  const auto run =
      [gather, table = target.weights.bytes(node.input(0).constant())](const Invocation& call) {
        void* const inputs[] = {const_cast<void*>(table.get()), call.inputs[0]};
        Invocation with_table = call;
        with_table.inputs = inputs;
        gather->run(with_table);
      };
  return Fused{{&node}, {node.input(1)}, node.output(), workload_of(run, gather->memory())};
}

WorkloadPtr make_gather_nd(const Node& node, const Target&) {
  const int batch_dims = node.op.as<op::GatherNd>()->batch_dims;
  return make_gathering(node, batch_dims, batch_dims, static_cast<int>(node.input(1).dim(-1)));
}

}  // namespace ulna::cpu
