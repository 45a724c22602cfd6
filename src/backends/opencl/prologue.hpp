#pragma once

#include "backends/opencl/job_builder.hpp"

namespace ulna::opencl {

/// Writes the statements with which a kernel computes one element of an operand, from the nodes
/// that its chain has absorbed. Copies and reshapes only change the index, so any mixture of them
/// and of elementwise nodes will do, such as a rotary embedding however it is written. Unlike an
/// epilogue's, its extents are part of the program.
class Prologue {
 public:
  /// Whether it can do the node.
  static bool takes(const Node& node);

  /// The epilogue is the same kernel's, and holds the constants.
  Prologue(JobBuilder& builder, Epilogue& epilogue) : builder_(builder), epilogue_(epilogue) {}

  /// They lead from the variable `index` to the variable `element`.
  std::string statements_for(Value value);

  /// The tensors that they read.
  const Parameters& parameters() const { return parameters_; }

 private:
  /// These give the name of a variable, or a short expression.
  std::string element(Value value, const std::string& index);
  std::string load(Value value, const std::string& index);
  std::string joined(const Node& concat, const std::string& index);
  std::string strided(const std::string& index, const Shape& shape, const Dims& strides,
                      int64_t start);
  std::string variable(std::string_view type, const std::string& expression);

  JobBuilder& builder_;
  Epilogue& epilogue_;
  Parameters parameters_;
  std::string statements_;
  int names_ = 0;
};

}  // namespace ulna::opencl
