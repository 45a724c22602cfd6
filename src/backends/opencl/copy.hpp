#pragma once

#include <optional>

#include "backends/opencl/epilogue.hpp"
#include "ops/movement.hpp"

namespace ulna::opencl {

/// A tensor seen through strides, which count elements.
struct View {
  Operand operand;
  int64_t start;
  Dims strides;
};

/// A job for kernels/copy.cl.
struct Copy {
  struct Axis {
    int64_t extent;
    int64_t from_stride;
    /// The stretch of the extent that the source covers.
    int64_t size = extent;
    int64_t before = 0;
    int64_t zero_stride = 0;
    /// Set by `make_dense`.
    int64_t to_stride = 0;
  };

  /// All of a view, to a dense result.
  static Copy of(const View& view, const Shape& shape);

  void make_dense();
  int64_t count() const;
  /// The widest epilogue that it can have.
  int width() const;
  Hash hash() const;
  Launch launch(const Epilogue& epilogue, const Traits& traits) const;

  Operand source;
  int64_t from_start = 0;
  std::vector<Axis> axes{};
  int64_t to_start = 0;
  op::PadMode mode = op::PadMode::constant;
  Operand fill{};
  Operand zeros{};
  /// Asks for the one program that serves any strides and padding, where speed matters little.
  bool is_general = false;
};

/// A launch with one work-item for each of the epilogue's vectors in `count` elements.
Launch launch_over(int64_t count, std::string_view kernel, std::vector<std::string_view> files,
                   const Epilogue& epilogue, const Traits& traits);

}  // namespace ulna::opencl
