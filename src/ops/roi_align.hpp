#pragma once

#include <array>

#include "ops/op.hpp"

namespace ulna::op {

/// Divides each region of an image into height x width bins, and pools an even grid of bilinear
/// samples in each. Pixel i lies at position i. A sample more than 1 outside the image is zero, and
/// a nearer one reads the edge.
/// Operands: x (float [N, H, W, C]), regions ([R, 4]: left, top, width, height), and the image that
/// each is in (integers [R]). The result is [R, height, width, C].
struct RoiAlign {
  static constexpr std::string_view name = "RoiAlign";
  static constexpr OpId id = OpId::roi_align;
  int64_t height;
  int64_t width;
  /// Along each side of a bin. With 0 it is the bin's size in pixels, rounded up.
  int64_t samples = 0;
  /// Takes the largest of all samples' weighted corner pixels, in place of the samples' mean.
  bool takes_max = false;

  void attributes(Attributes& visit) const {
    visit("height", height);
    visit("width", width);
    visit("samples", samples);
    visit("takes_max", takes_max);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// The samples along one side of a bin.
class BinSide {
 public:
  struct WeightedIndex {
    int64_t index;
    double weight;
  };

  /// It bounds the work that a wild region can ask for.
  static constexpr int64_t most_samples = 4096;

  /// Refuses a bin that is not finite, or that needs too many samples.
  BinSide(float start, float size, int64_t samples, int64_t pixels);

  int64_t sample_count() const { return sample_count_; }

  /// The pixels on either side of a sample.
  std::array<WeightedIndex, 2> taps(int64_t sample) const;

 private:
  float start_;
  float size_;
  int64_t pixels_;
  int64_t sample_count_;
};

}  // namespace ulna::op
