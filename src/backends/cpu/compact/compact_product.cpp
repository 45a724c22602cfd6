// A product whose weights stay in their storage type. The loops inside these are in
// kernels/simd_float_products.hpp, and in kernels/simd_byte_products.hpp where the model allows
// 8-bit rows.
//
// A few rows are bound by the bytes read, so each thread streams its own range of columns, and
// widens them in registers. More rows are bound by the multiplies:
//
//   round all rows to 8 bits, if that is allowed              in parallel
//   for each band of rows, and each panel of columns          in parallel
//     widen the panel into scratch, to bytes or to floats       unless each tile can afford to
//     multiply each tile of the band by it

#include "backends/cpu/compact/compact_product.hpp"

#include <algorithm>
#include <array>

#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/panels.hpp"

namespace ulna::cpu {
namespace {

/// Up to here, widening again for each row costs less than a trip through scratch.
constexpr int64_t most_lone_rows = 2;

/// The depth of a widened panel (KC): as floats it takes a small part of the cache, and for an
/// ordinary layer it is all there is.
constexpr int64_t widened_depth = 1024;

/// For up to this many rows, widening is much of the work. A panel is then cut to fit the
/// first-level cache, where that is twice as fast.
constexpr int64_t most_rows_of_short_panels = 48;
constexpr int64_t short_panel_floats = 4 << 10;

/// Each tile widens 16-bit floats for free where the multiplies leave other units idle, and else
/// for a sixth of its time. Levels cost it a third. For more rows a widened panel is the cheaper.
constexpr int64_t most_rows_widening_floats = 64;
constexpr int64_t most_rows_widening_levels = 8;

/// NR on any instruction set.
constexpr int64_t most_panel_columns = 64;

/// One for each thread, unless they are long. More would cut the streams of weights short.
int64_t lone_row_tasks(double cycles, int threads) {
  const int64_t tasks = task_count(cycles, threads);
  return cycles < cost::long_stream_cycles * static_cast<double>(tasks)
             ? std::min<int64_t>(tasks, threads)
             : tasks;
}

int64_t whole_lines(int64_t bytes) { return round_up(bytes, int64_t{default_alignment}); }

}  // namespace

/// One call of `multiply`.
class CompactProduct::Run {
 public:
  Run(const CompactProduct& product, const Operands& operands, std::byte* scratch,
      ThreadPool* threads)
      : product_(product),
        kernels_(product.kernels_),
        slivers_(product.weights_->slivers),
        operands_(operands),
        scratch_(scratch),
        threads_(threads),
        groups_(slivers_.depth / RoundedGroup::size) {}

  void multiply_lone_rows() const {
    const int64_t depth = product_.depth_;
    const bool is_padded = slivers_.depth != depth;
    auto* padded = reinterpret_cast<float*>(scratch_);
    for (int64_t row = 0; row < operands_.rows; ++row) {
      const float* x = operands_.x + row * depth;
      if (product_.in_bytes_ != nullptr) {
        kernels_.round_row(x, depth, rounded() + row * groups_, 1);
      } else if (is_padded) {
        std::fill_n(std::copy_n(x, depth, padded + row * slivers_.depth), slivers_.depth - depth,
                    0);
      }
    }
    const int64_t tasks =
        threads_ == nullptr ? 1 : lone_row_tasks(product_.cycles(operands_.rows), threads_->size());
    // With a copy, another core fetches a few lines at once, and not a chain of references.
    const auto task = [run = *this, tasks](int64_t index, int /*thread*/) {
      // Two threads should not write to one line.
      constexpr int64_t grain = default_alignment / float_bytes;
      run.multiply_each_row(
          run.columns_of(part_of(ceil_div(run.product_.columns_, grain), index, tasks), grain));
    };
    if (tasks == 1) {
      task(0, 0);
    } else {
      threads_->run(tasks, task);
    }
    operands_.finish({0, operands_.rows}, {0, product_.columns_});
  }

  void multiply_bands() const {
    const bool in_bytes = product_.in_bytes_ != nullptr;
    if (in_bytes) {
      round_tiles();
    }
    // A band is read once for each panel, and a panel is widened once for each band.
    const int64_t row_bytes = in_bytes ? groups_ * int64_t{sizeof(RoundedGroup)}
                                       : std::min(slivers_.depth, widened_depth) * float_bytes;
    const int64_t most_rows =
        std::max(cost::heavy_strip_input.of(product_.cache_bytes_) / row_bytes,
                 in_bytes ? cost::least_strip_rows : cost::least_widening_rows);
    constexpr int64_t any_tile_rows = 24;
    const int64_t band =
        round_up(ceil_div(operands_.rows, ceil_div(operands_.rows, most_rows)), any_tile_rows);
    const int64_t panels = ceil_div(product_.columns_, panel_columns());
    share_out(ceil_div(operands_.rows, band) * panels, product_.cycles(operands_.rows),
              [&](Range items, int thread) {
                for_each_row(items, panels, [&](int64_t index, Range part) {
                  multiply_band({index * band, std::min((index + 1) * band, operands_.rows)},
                                columns_of(part, panel_columns()),
                                scratch_ + product_.scratch_bytes(thread));
                });
              });
  }

 private:
  RoundedGroup* rounded() const { return reinterpret_cast<RoundedGroup*>(scratch_); }
  int64_t panel_columns() const { return int64_t{kernels_.panel_slivers} * kernels_.lanes; }

  Range columns_of(Range items, int64_t width) const {
    return {items.begin * width, std::min(items.end * width, product_.columns_)};
  }

  void share_out(int64_t count, double cycles, FunctionRef<void(Range, int)> body) const {
    if (threads_ == nullptr) {
      return body({0, count}, 0);
    }
    parallel_for(*threads_, count, cycles / static_cast<double>(count), body);
  }

  SliverResults results_at(int64_t row, Range columns) const {
    TileEpilogue y = operands_.y;
    y.output += row * y.output_stride + columns.begin * float_bytes;
    if (y.bias != nullptr) {
      y.bias = static_cast<const float*>(y.bias) + columns.begin;
    }
    if (y.residual != nullptr) {
      y.residual += row * y.residual_stride + columns.begin;
    }
    return {columns.begin, columns.size(), y};
  }

  void multiply_each_row(Range columns) const {
    const bool in_bytes = product_.in_bytes_ != nullptr;
    const float* floats =
        slivers_.depth != product_.depth_ ? reinterpret_cast<float*>(scratch_) : operands_.x;
    // The caller has just written the row. Each line in turn would come from its cache too late.
    const auto* first_row = in_bytes ? scratch_ : reinterpret_cast<const std::byte*>(floats);
    const int64_t row_bytes =
        in_bytes ? groups_ * int64_t{sizeof(RoundedGroup)} : slivers_.depth * float_bytes;
    for (int64_t offset = 0; offset < row_bytes; offset += default_alignment) {
      __builtin_prefetch(first_row + offset);
    }
    // A second row finds the weights in the cache.
    const int64_t width = operands_.rows == 1 ? columns.size() : most_panel_columns;
    for (int64_t first = columns.begin; first < columns.end; first += width) {
      for (int64_t row = 0; row < operands_.rows; ++row) {
        const SliverResults y = results_at(row, {first, std::min(first + width, columns.end)});
        if (in_bytes) {
          product_.in_bytes_->multiply_row(rounded() + row * groups_, slivers_, y);
        } else {
          kernels_.multiply_row(floats + row * slivers_.depth, slivers_, y);
        }
      }
    }
  }

  void round_tiles() const {
    const int64_t mr = product_.in_bytes_->tile_rows;
    const int64_t depth = product_.depth_;
    const int64_t rows = operands_.rows;
    share_out(ceil_div(rows, mr), static_cast<double>(rows * depth) * cost::cycles_per_rounding,
              [&](Range tiles, int /*thread*/) {
                // An odd last row gets a twin.
                const int64_t end = std::min(tiles.end * mr, round_up(rows, 2));
                for (int64_t row = tiles.begin * mr; row < end; ++row) {
                  kernels_.round_row(operands_.x + std::min(row, rows - 1) * depth, depth,
                                     rounded() + row / mr * mr * groups_ + row % mr, mr);
                }
              });
  }

  void multiply_band(Range rows, Range columns, std::byte* panel) const {
    const int64_t nr = panel_columns();
    const int64_t cached =
        cost::result_block.of(product_.cache_bytes_) / (rows.size() * float_bytes);
    const int64_t width = round_up(std::max<int64_t>(cached, 1), nr);
    for (int64_t begin = columns.begin; begin < columns.end; begin += width) {
      const int64_t end = std::min(begin + width, columns.end);
      for (int64_t first = begin; first < end; first += nr) {
        const SliverResults y = results_at(rows.begin, {first, std::min(first + nr, end)});
        if (product_.in_bytes_ != nullptr) {
          product_.in_bytes_->multiply_panel(rounded() + rows.begin * groups_, rows.size(),
                                             slivers_, y, panel);
        } else if (product_.widens_in_tiles(operands_.rows)) {
          kernels_.multiply_rows(operands_.x + rows.begin * product_.depth_, rows.size(),
                                 product_.depth_, slivers_, y);
        } else {
          multiply_widened(rows, y, reinterpret_cast<float*>(panel));
        }
      }
      operands_.finish(rows, {begin, end});
    }
  }

  /// Each part of the depth adds to what the one before it stored.
  void multiply_widened(Range rows, const SliverResults& y, float* panel) const {
    const int64_t depth = product_.depth_;
    const int64_t width = round_up(y.columns, kernels_.lanes);
    const int64_t most = rows.size() <= most_rows_of_short_panels
                             ? short_panel_floats / panel_columns()
                             : widened_depth;
    const int64_t part = round_up(ceil_div(depth, ceil_div(depth, most)), compact_granule);
    const std::byte* next_panel =
        slivers_.words + (y.first_column + width) / kernels_.lanes * slivers_.sliver_bytes;
    TileEpilogue epilogue = y.epilogue;
    std::array<float, most_panel_columns> bias{};
    if (epilogue.bias != nullptr) {
      std::copy_n(static_cast<const float*>(epilogue.bias), y.columns, bias.begin());
      epilogue.bias = bias.data();
    }
    for (int64_t first = 0; first < depth; first += part) {
      const int64_t count = std::min(part, depth - first);
      for (int64_t column = 0; column < width; column += kernels_.lanes) {
        kernels_.widen(slivers_, (y.first_column + column) / kernels_.lanes, first,
                       first + round_up(count, compact_granule), panel + column, width);
      }
      const bool is_last = first + count == depth;
      epilogue.low = is_last ? y.epilogue.low : TileEpilogue().low;
      epilogue.high = is_last ? y.epilogue.high : TileEpilogue().high;
      product_.gemm_(
          {float_rows(operands_.x + rows.begin * depth + first, rows.size(), depth, count),
           {.data = reinterpret_cast<const std::byte*>(panel),
            .columns = y.columns,
            .panel_columns = width,
            .k_groups = count,
            .next = next_panel + first * width * bits_of(slivers_.field) / 8},
           epilogue});
      epilogue.bias = nullptr;
      epilogue.residual = reinterpret_cast<const float*>(epilogue.output);
      epilogue.residual_stride = epilogue.output_stride / float_bytes;
    }
  }

  const CompactProduct& product_;
  const CompactKernels& kernels_;
  const Slivers& slivers_;
  Operands operands_;
  std::byte* scratch_;
  ThreadPool* threads_;
  /// Of a rounded row.
  int64_t groups_;
};

CompactProduct::CompactProduct(const CompactWeights& weights, int64_t most_rows,
                               const Target& target)
    : kernels_(target.kernels<CompactKernels>()),
      gemm_(target.kernels<GemmKernels>()[Dot::floats]),
      weights_(sliver_weights(weights, target)),
      columns_(weights.rows),
      depth_(weights.blocks.depth),
      cache_bytes_(target.cache_bytes) {
  const Slivers& slivers = weights_->slivers;
  if (weights.blocks.allows_rounded_input && slivers.block % RoundedGroup::size == 0) {
    in_bytes_ = kernels_.byte_products(target.isa, slivers.field);
  }
  const bool has_panels = most_rows > most_lone_rows;
  if (in_bytes_ != nullptr) {
    const int64_t rows = has_panels ? round_up(most_rows, in_bytes_->tile_rows) : most_rows;
    rows_bytes_ =
        whole_lines(rows * slivers.depth / RoundedGroup::size * int64_t{sizeof(RoundedGroup)});
    panel_bytes_ = has_panels ? kernels_.spread_panel_bytes(slivers.depth) : 0;
  } else {
    const int64_t panel_floats =
        std::min(slivers.depth, widened_depth) * kernels_.panel_slivers * kernels_.lanes;
    rows_bytes_ = slivers.depth != depth_ ? most_lone_rows * slivers.depth * float_bytes : 0;
    panel_bytes_ = has_panels ? panel_floats * float_bytes : 0;
  }
}

bool CompactProduct::widens_in_tiles(int64_t rows) const {
  const Slivers& slivers = weights_->slivers;
  const int bits = bits_of(slivers.field);
  const bool has_kernel = kernels_.multiply_rows != nullptr && bits >= 8 && slivers.blocks == 1 &&
                          depth_ % k_group_bytes == 0 && depth_ <= most_float_products;
  return has_kernel && in_bytes_ == nullptr && rows > 1 &&
         rows <= (bits == 16 ? most_rows_widening_floats : most_rows_widening_levels);
}

void CompactProduct::multiply(const Operands& operands, std::byte* scratch,
                              ThreadPool* threads) const {
  const Run run(*this, operands, scratch, threads);
  if (operands.rows <= most_lone_rows && !widens_in_tiles(operands.rows)) {
    run.multiply_lone_rows();
  } else {
    run.multiply_bands();
  }
}

double CompactProduct::cycles(int64_t rows) const {
  const int64_t k_groups = in_bytes_ != nullptr ? depth_ / k_group_bytes : depth_;
  const auto vectors = static_cast<double>(rows * k_groups * ceil_div(columns_, kernels_.lanes));
  return vectors / cost::multiply_adds_per_cycle +
         static_cast<double>(weights_->bytes) / cost::compact_bytes_per_cycle;
}

}  // namespace ulna::cpu
