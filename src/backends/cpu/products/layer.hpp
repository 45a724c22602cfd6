#pragma once

#include <memory>

#include "backends/cpu/products/epilogue.hpp"
#include "backends/cpu/products/product.hpp"
#include "backends/cpu/products/prologue.hpp"

namespace ulna::cpu {

/// How an image's elements are stored. Inside a pipeline an integer layer writes whatever its
/// reader wants: another integer type, or float32 with the zero point taken off.
struct ElementFormat {
  DataType dtype = DataType::float32;
  int32_t zero_point = 0;

  int64_t element_bytes() const { return static_cast<int64_t>(size_of(dtype)); }
  bool operator==(const ElementFormat& other) const = default;
};

/// The lines of an image: all of them, or the latest few in a ring.
struct ImageLines {
  std::byte* data;
  /// In bytes.
  int64_t pixel_stride;
  int64_t line_stride;
  /// The line that the first slot held first.
  int64_t origin = 0;
  int64_t slots = INT64_MAX;

  int64_t slot_of(int64_t line) const {
    return line - origin < slots ? line - origin : (line - origin) % slots;
  }
  std::byte* operator[](int64_t line) const { return data + slot_of(line) * line_stride; }
};

/// A request for some output lines and channels of one image.
struct Strip {
  /// For a channelwise layer, from the strip's first channel on.
  ImageLines input;
  Range lines;
  /// Its rows are the pixels of those lines, and its columns the channels.
  ResultBlock output;
  std::byte* scratch;
  const Invocation& call;
};

/// What a layer is made from.
struct LayerSpec {
  Product product;
  Epilogue epilogue;
  std::optional<Prologue> prologue{};
  /// Where the compiled node has the input's zero point, if that is not constant.
  int input_zero_slot = -1;
  /// Whether the input comes from a layer that will write any format.
  bool may_choose_input = false;
  /// Set where the next layer has chosen.
  std::optional<ElementFormat> output{};
  /// For floats in fp16. A layer's facts say whether it does write halves.
  bool reads_halves = false;
  bool writes_halves = false;

  ElementFormat natural_input() const;
};

/// A product and its epilogue, computed a strip at a time.
class StripLayer {
 public:
  /// What a pipeline needs to know to cut the work up.
  struct Facts {
    Geometry geometry;
    ElementFormat input;
    ElementFormat output;
    /// Whether an output channel reads only the input channel of the same number.
    bool channelwise = false;
    /// Strips start at multiples of these.
    int64_t line_granule = 1;
    int64_t channel_granule = 1;
    /// How many lines to compute at once when the layer runs alone.
    int64_t best_lines = INT64_MAX;
    int64_t weight_bytes = 0;
    /// A rough cost of one image, and of preparing its input, which each range of channels repeats.
    double cycles = 0;
    double input_cycles = 0;
    /// Whether it is a GEMM that can have its input and its residual as halves.
    bool multiplies_halves = false;
  };

  virtual ~StripLayer() = default;

  const Facts& facts() const { return facts_; }

  virtual int64_t scratch_bytes(int64_t lines) const = 0;
  virtual void compute(const Strip& strip) const = 0;

 protected:
  Facts facts_;
};

using LayerPtr = std::unique_ptr<const StripLayer>;

/// The part of a layer that turns sums into stored results.
class LayerOutput {
 public:
  explicit LayerOutput(const LayerSpec& spec);

  const ElementFormat& format() const { return format_; }
  const Epilogue& epilogue() const { return epilogue_; }

  /// Sets the part of the epilogue that a kernel does in registers. The layer adds the bias and the
  /// multipliers. It is not returned, since copying a struct that has just been written waits for
  /// all earlier work, and so keeps a short layer from overlapping the one before it.
  void prepare(TileEpilogue& placed, const ResultBlock& block, const Invocation& call) const;

 private:
  Epilogue epilogue_;
  ElementFormat format_;
  TileEpilogue tile_epilogue_;
  bool is_integer_;
};

// Each gives null for a product that it cannot compute exactly, or that it does not suit.
LayerPtr make_gemm_layer(const LayerSpec& spec, const Target& target);
LayerPtr make_depthwise_layer(const LayerSpec& spec, const Target& target);
LayerPtr make_byte_depthwise_layer(const LayerSpec& spec, const Target& target);
LayerPtr make_winograd_layer(const LayerSpec& spec, const Target& target);

/// The best of those for a layer's place in its pipeline.
LayerPtr make_product_layer(const LayerSpec& spec, bool is_first, bool is_alone,
                            const Target& target);

/// For float32, where every window meets the image.
LayerPtr make_max_pool_layer(const Geometry& geometry, const Target& target);

/// Passes the input of `reader` on in the format that it wants.
LayerPtr make_recoding_layer(const ElementFormat& from, const StripLayer& reader,
                             const Target& target);

}  // namespace ulna::cpu
