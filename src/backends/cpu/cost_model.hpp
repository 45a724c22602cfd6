#pragma once

#include <cstdint>

// The numbers by which the backend picks an algorithm, sizes its blocks and shares out its work.
//
// They describe a core with two vector multiply-add units and a second-level cache of its own,
// which is "the cache" below. Costs are in that core's cycles, and need be right only to a factor
// of about two. No number here changes a result by more than its rounding.

namespace ulna::cpu::cost {

/// A part of the cache.
struct CacheShare {
  int64_t one_in;

  constexpr int64_t of(int64_t cache_bytes) const { return cache_bytes / one_in; }
};

/// An algorithm whose weights cost more memory and load time must take under this part of the
/// plain one's cycles.
constexpr double clear_win = 0.85;

// The core

/// Vector multiply-adds, which is one k-group of one vector of sums.
constexpr double multiply_adds_per_cycle = 2;
/// 16-bit words take a multiply and an add, which not all pipes can run side by side.
constexpr double word_slowdown = 1.4;
/// Products of halves over those of floats.
constexpr double half_speedup = 2;
/// Products of bfloat16s over those of floats: two to a lane on x86, and four in Arm's matrix
/// instruction, which fewer pipes may have.
#ifdef __aarch64__
constexpr double bfloat_speedup = 3;
#else
constexpr double bfloat_speedup = 2;
#endif
/// Starting a vector of sums from its bias, clamping it and storing it.
constexpr double cycles_per_result = 3;
/// A depthwise multiply-add also waits for a load or a test of the edge, so only one runs a cycle.
constexpr double cycles_per_depthwise_tap = 1;
/// Streaming packed weights past the micro-kernel, when the prefetches keep up.
constexpr double weight_bytes_per_cycle = 32;
/// The same for a single row, which has no arithmetic to hide the wait behind.
constexpr double lone_row_bytes_per_cycle = 16;
/// What one core gets from memory, for weights that are too many to stay in any cache.
constexpr double memory_bytes_per_cycle = 4;
/// Copying an input into scratch, which both reads and writes.
constexpr double staged_bytes_per_cycle = 16;
/// A light loop over elements, such as a change of type or one tap of a maximum.
constexpr double elements_per_cycle = 8;
/// Floats that one loop makes and the next takes at once. They fit any first-level cache.
constexpr int64_t passing_bytes = 8 << 10;

// Threads

/// Handing out a task, and moving its data between cores, costs a microsecond or two.
constexpr double least_task_cycles = 8000;
/// A few tasks for each thread let the others make up for one that is held up.
constexpr int most_tasks_per_thread = 4;
/// An image stays with the thread that made it, if each thread has one task in every layer. Then
/// little more than the signals cross between cores, at about this cost for each thread.
constexpr double cycles_per_joining_thread = 1000;
/// More tasks than that break the image up, and so must be longer.
constexpr double least_spare_task_cycles = 32'000;
/// Each range of output channels prepares the whole input again. It should do this many times as
/// much useful work.
constexpr double work_per_repeated_input = 16;
/// Neighbouring bands of fused layers both compute the two or so lines between them, which a band
/// of this many lines can afford.
constexpr int64_t least_fused_band = 14;
/// A depthwise layer that is fused with its projection can be shared out only by lines.
constexpr int64_t least_projected_lines_per_thread = 12;

// GEMM

/// Weights beyond this are "heavy": they leave the cache between one strip and the next.
constexpr CacheShare light_weights{2};
/// A strip's input and output, which must leave room for light weights and for the next layer.
constexpr CacheShare strip_data{8};
/// The input of a strip with heavy weights. They only pass through, so the input may take more.
constexpr CacheShare heavy_strip_input{3};
/// The rows of a strip: eight tiles, so that a ragged last one wastes little.
constexpr int64_t least_strip_rows = 48;
/// With heavy weights, enough rows that a panel takes longer to use than the next takes to arrive.
constexpr int64_t least_heavy_strip_rows = 128;
/// One part of a panel's depth (KC). More would crowd out the rows and the prefetched next part.
constexpr CacheShare panel_part{6};
/// The results of the columns that are done at once (NC), which the epilogue or the next part of
/// the depth reads again.
constexpr CacheShare result_block{4};
/// Adding up the lanes of one result of a thin GEMM, and storing it by itself.
constexpr double cycles_per_thin_result = 6;
/// Smaller 8-bit weights are kept as words, unless one row reads them: the memory saved is not
/// worth widening them each run.
constexpr int64_t least_narrowed_bytes = 64 << 10;

// Compact weights

/// Fewer weights than this are held as floats, which then nearly fit the first-level cache.
constexpr int64_t least_compact_weights = 16 << 10;
/// Where the arithmetic is float32 either way, widening pays only once floats would crowd the
/// cache.
constexpr int64_t least_widened_weights = 64 << 10;
/// They come from the cache in a small model, and from memory in a large one.
constexpr double compact_bytes_per_cycle = 12;
/// A task of this length has streams of weights that the prefetcher has time to pick up.
constexpr double long_stream_cycles = 100'000;
/// With this many rows, widening a panel to floats costs about 2% of using it.
constexpr int64_t least_widening_rows = 192;
/// Rounding an element of a row to 8 bits, with its share of the search for the scale.
constexpr double cycles_per_rounding = 0.75;
/// A lookup widens a whole vector for each element that it wants.
constexpr double cycles_per_looked_up_element = 3;

// Products whose right operand is packed in each run

/// Packing floats costs as much as multiplying this many rows by them.
constexpr int64_t float_packing_rows = 4;
/// Integers are also centred, widened and transposed.
constexpr int64_t integer_packing_rows = 16;
/// With those passes over both operands, a word's multiply-add takes about a cycle.
constexpr double integer_multiply_adds_per_cycle = 1;
/// Each band of rows packs the right operand again. For more threads, a band of integers may be as
/// small as this, and one of floats as `least_strip_rows`.
constexpr int64_t least_integer_band_rows = 24;
/// Enough to pay for that packing. More would only take more scratch for the centred rows.
constexpr int64_t most_integer_band_rows = 256;

// The strip pipeline

/// All the rings between fused layers, beside which their weights must fit.
constexpr CacheShare rings{8};
/// The weights of a fused projection, which every strip reads.
constexpr CacheShare projection_weights{8};
/// The rings are cut to as many channels as fit with strips of this many lines. Shorter strips
/// would have a depthwise window read its lines again too often.
constexpr int64_t wanted_ring_lines = 16;
/// The pixels of a fused strip: enough tiles to pay for the calls from layer to layer.
constexpr int64_t least_fused_strip_pixels = 96;
/// A depthwise strip walks down its columns, and a shorter one has few lines to use twice.
constexpr int64_t least_depthwise_lines = 4;
/// The interleaved input of a depthwise layer of bytes, which is read at once from the first level.
constexpr int64_t quad_bytes = 16 << 10;

// Winograd

/// Transforming one vector of one point, in or out, with its strided load and store.
constexpr double cycles_per_point = 5;
/// Prefetching overlaps arithmetic with the fetching of weights, but for this part of the shorter.
constexpr double unhidden_part = 0.25;
/// The points of one batch of tiles, which are read once for each panel.
constexpr CacheShare tile_batch{3};
/// The tiles of a batch are the rows of its GEMMs: four times MR at least.
constexpr int64_t least_batch_tiles = 24;
/// Heavy weights come from memory for each batch, which takes more tiles to pay for.
constexpr int64_t least_heavy_batch_tiles = 64;
/// With this many tiles, transforming the weights in each run costs about 6% of the layer.
constexpr int64_t least_tiles_for_late_weights = 48;

}  // namespace ulna::cpu::cost
