#pragma once

#include "backends/opencl/launch.hpp"
#include "builder/compact_weights.hpp"

// A constant matrix [rows, depth] in its storage type, for kernels/compact.cl. A product of any
// number of rows and an embedding that is tied to it all read the same buffer. Its words are
//
//   the elements, row by row        each row is whole spans: what a work-item loads at once
//   the scales [rows, blocks]       these three are floats, and only for levels
//   the zero points [rows, blocks]  if each block has its own
//   the table                       if there is one
//
// Levels are unsigned, and a word's first is at its low end.

namespace ulna::opencl {

class JobBuilder;

class CompactMatrix {
 public:
  /// Of a constant matrix of float32, or of its transpose. Nothing if the kernels cannot read it.
  static std::optional<CompactMatrix> of(Value matrix, bool transposed);
  /// Of a MatMul's right factor, or of the table that a Gather takes rows from.
  static std::optional<CompactMatrix> of(const Node& node);

  int64_t rows() const { return weights_.rows; }
  int64_t depth() const { return weights_.blocks.depth; }
  /// Whether it has fewer bits than float32.
  bool is_narrow() const { return weights_.bits < 32; }
  /// In elements.
  int span() const;

  /// Takes float32 elements as halves.
  void round_to_halves();

  /// Whether the same parameters describe both.
  bool is_like(const CompactMatrix& other) const;
  Parameters parameters() const;

  /// It is packed only once for a session.
  Operand upload(JobBuilder& builder) const;

 private:
  explicit CompactMatrix(CompactWeights weights) : weights_(std::move(weights)) {}

  bool has_levels() const { return weights_.bits <= 8; }
  /// As the macro ZEROS.
  int zeros() const;
  int64_t row_words() const;
  int64_t row_blocks() const;
  std::vector<uint32_t> pack() const;
  void pack_elements(uint32_t* words) const;

  CompactWeights weights_;
};

}  // namespace ulna::opencl
