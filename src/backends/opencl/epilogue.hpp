#pragma once

#include "backends/opencl/launch.hpp"
#include "ops/integer.hpp"

namespace ulna::opencl {

/// Four where that divides the count, or else one.
inline int width_for(int64_t count) { return count % 4 == 0 ? 4 : 1; }

/// Where a tensor lies in the result of a Concat: in runs of elements, `stride` apart.
struct Stripes {
  int64_t start;
  int64_t run;
  int64_t stride;
};

/// Writes the elementwise statements at the end of a kernel; see kernels/epilogue.cl. Its functions
/// that give a string give an expression, for `append`.
class Epilogue {
 public:
  /// `channels` is the length of the last axis, if the kernel passes on the place along it.
  Epilogue(DataType anchor, int width, int64_t channels = 0);

  int width() const { return width_; }

  /// What the statements so far have made of the kernel's result.
  const std::string& value() const { return value_; }

  /// In them, sizes and constants are only names.
  const std::string& statements() const { return statements_; }

  std::string real(float number);
  std::string integer(int64_t number);

  /// The element of a tensor of `shape` that meets this one of a tensor of `result`.
  std::string element(const Operand& tensor, const Shape& shape, const Shape& result);
  std::string look_up(const Operand& table, std::string_view index);

  /// Adds a statement, whose result becomes the `value`.
  void append(DataType dtype, std::string_view expression);
  void requantize(std::string_view expression, const op::Requantize& output);

  /// Keeps the `value` for later statements, as that of the graph's value with this id.
  void hold(int id) { held_ = {id, value_}; }
  /// Empty unless that is the one that is held.
  std::string held(int id) const { return held_.first == id ? held_.second : ""; }

  /// Adds a bias for each channel and perhaps a residual, and clamps; see
  /// layers/usual_epilogue.hpp.
  void append_usual(const Operand& bias, const Operand& residual, bool has_residual, float low,
                    float high);

  /// From here on, the elements are those of the transposed tensor. The last axis must stay.
  void transpose(const Shape& shape, const Dims& axes);

  /// Whether the results go to the output alone, in the anchor's order.
  bool stores_plainly() const { return index_ == "index" && !joined_; }

  void store_in(const Operand& output) { output_ = output; }
  const Operand& output() const { return output_; }

  /// Stores the results in a Concat's: as well, if it has an output, or else there alone. If that
  /// is the output itself, nothing more is stored, but the program is that of those that do.
  void join(const Operand& joined, const Stripes& stripes);

  /// Whether a statement has an operand in the same tensor of the part.
  bool reads(const Operand& operand) const;

  /// The same store with no statements. Tuning starts with it, and so needs far fewer programs.
  Epilogue bare() const;

  /// Makes it the end of the launch's kernel.
  void attach_to(Launch& launch) const;

 private:
  std::string fresh_name(char kind);

  DataType anchor_;
  int width_;
  int64_t channels_;
  Parameters parameters_;
  std::string loads_;
  std::string statements_;
  std::string value_ = "anchor[lane]";
  /// Where the first lane lies in the tensor that `value` is an element of.
  std::string index_ = "index";
  std::pair<int, std::string> held_;
  int names_ = 0;
  Operand output_;
  Operand joined_;
  std::string joined_index_;
};

}  // namespace ulna::opencl
