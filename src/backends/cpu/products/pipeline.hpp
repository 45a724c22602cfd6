#pragma once

#include <array>
#include <vector>

#include "backends/cpu/products/layer.hpp"

namespace ulna::cpu {

/// One or more layers, each reading the one before, run strip by strip so that what lies between
/// them never leaves the cache.
///
/// The middle of an inverted bottleneck is several times as large as its ends, and has little
/// arithmetic for each byte. Layer by layer, it would be written to memory and read back twice.
///
///   input --expand--> ring --depthwise--> ring --project--> output
///
///   for each task, on any thread                            run_task
///     for each range of channels whose rings fit the cache
///       for each strip of the band's lines
///         the last layer asks the one before it for the     BandRun::produce
///         lines under the strip that are still missing,
///         and so on back, and then computes the strip
///
/// A task is a band of the last layer's lines and a range of its channels. Each layer writes its
/// lines into a ring just before the next one reads them, so only the few lines that neighbouring
/// bands share are computed twice.
class Pipeline final : public Workload {
 public:
  /// Expand, recode, depthwise and project; or as many products of one row.
  static constexpr int most_layers = 4;

  /// Input 0 is the first layer's. The output may overwrite the input in `in_place_slot`, if any.
  Pipeline(std::vector<LayerPtr> layers, int in_place_slot, const Target& target);

  std::vector<MemoryInfo> memory() const override;
  void run(const Invocation& call) const override;

  /// Writes the result as some of the channels of a tensor whose pixels are this far apart.
  void run_as_part(const Invocation& call, int64_t pixel_bytes) const;
  size_t scratch_bytes() const;

 private:
  class BandRun;

  /// Where one thread works.
  struct Workspace {
    const Invocation& call;
    std::byte* scratch;
    int64_t output_pixel_bytes;
  };

  /// Where a layer's output is kept for the next one.
  struct Ring {
    int64_t offset = 0;
    int64_t slots = 0;
  };

  const StripLayer::Facts& first() const { return layers_.front()->facts(); }
  const StripLayer::Facts& last() const { return layers_.back()->facts(); }

  /// Cuts the work into tasks: by lines, by channels or both.
  void share_out(const Target& target);
  /// Chooses how many lines and channels of a task are done at once.
  void size_strips(const Target& target);
  /// Lays a thread's scratch out for strips of this size, and returns the bytes of its rings.
  int64_t lay_out(int64_t lines, int64_t channels);
  void run_task(int64_t task, const Workspace& space) const;

  std::vector<LayerPtr> layers_;
  int in_place_slot_;
  /// Whether every layer can work on the same range of channels.
  bool splits_channels_ = true;

  int64_t bands_ = 1;
  int64_t channel_parts_ = 1;
  /// The tasks of all images are handed out in this many lots.
  int64_t jobs_ = 1;
  int64_t threads_ = 1;

  int64_t strip_lines_ = 0;
  int64_t strip_channels_ = 0;
  std::array<Ring, most_layers> rings_;
  int64_t layer_scratch_offset_ = 0;
  int64_t thread_scratch_bytes_ = 0;
};

}  // namespace ulna::cpu
