#include "backends/opencl/compact_matrix.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "backends/opencl/job_builder.hpp"
#include "base/arithmetic.hpp"
#include "base/elements.hpp"
#include "ops/gather.hpp"
#include "ops/matmul.hpp"

namespace ulna::opencl {
namespace {

/// A work-item's sum has a term for each of its spans, and is not compensated.
constexpr int64_t deepest_compact_matrix = 1 << 16;

void append_floats(const Constant& numbers, int added, std::vector<uint32_t>& words) {
  if (numbers) {
    for (const double number : numbers.reals()) {
      words.push_back(std::bit_cast<uint32_t>(static_cast<float>(number + added)));
    }
  }
}

}  // namespace

std::optional<CompactMatrix> CompactMatrix::of(Value matrix, bool transposed) {
  if (!matrix.constant() || matrix.rank() != 2 || matrix.dtype() != DataType::float32) {
    return std::nullopt;
  }
  const int64_t depth = matrix.dim(transposed ? 0 : 1);
  if (depth % 4 != 0 || depth > deepest_compact_matrix) {
    return std::nullopt;
  }
  std::optional<CompactWeights> weights = compact_form(matrix.constant(), transposed);
  if (!weights) {
    Graph graph;
    const Value floats = graph.add_constant(matrix.constant());
    weights = {.storage = CompactWeights::Storage::float16,
               .rows = matrix.count() / depth,
               .blocks = {.depth = depth, .block = depth},
               .elements = (transposed ? transpose(floats, {1, 0}) : floats).constant(),
               .bits = 32};
  }
  CompactMatrix compact(*std::move(weights));
  const bool has_whole_words = compact.span() * compact.weights_.bits >= 32;
  return has_whole_words ? std::optional(std::move(compact)) : std::nullopt;
}

std::optional<CompactMatrix> CompactMatrix::of(const Node& node) {
  if (const auto* matmul = node.op.as<op::MatMul>()) {
    return of(node.input(1), !matmul->transpose_b);
  }
  const auto* gather = node.op.as<op::Gather>();
  return gather != nullptr && gather->axis == 0 ? of(node.input(0), false) : std::nullopt;
}

/// At most 16 bytes, and never across the end of a block.
int CompactMatrix::span() const {
  const int64_t longest = std::min(32, 128 / weights_.bits);
  return static_cast<int>(row_blocks() > 1 ? std::gcd(longest, weights_.blocks.block) : longest);
}

void CompactMatrix::round_to_halves() { weights_.bits = std::min(weights_.bits, 16); }

int CompactMatrix::zeros() const {
  if (!weights_.zero_points) {
    return 0;
  }
  return is_8_bit(weights_.zero_points.type().dtype) ? 1 : 2;
}

int64_t CompactMatrix::row_words() const { return round_up(depth(), span()) * weights_.bits / 32; }

int64_t CompactMatrix::row_blocks() const {
  return has_levels() ? ceil_div(depth(), weights_.blocks.block) : 0;
}

bool CompactMatrix::is_like(const CompactMatrix& other) const {
  const auto form = [](const CompactMatrix& matrix) {
    const CompactWeights& weights = matrix.weights_;
    return Dims{matrix.rows(),
                matrix.depth(),
                weights.blocks.block,
                weights.bits,
                static_cast<int>(weights.storage),
                weights.blocks.zero_point + weights.level_offset(),
                matrix.zeros(),
                weights.table ? 1 : 0};
  };
  return form(*this) == form(other);
}

Parameters CompactMatrix::parameters() const {
  std::string_view element = weights_.table ? "entry" : "level";
  if (weights_.bits == 16) {
    element = weights_.storage == CompactWeights::Storage::bfloat16 ? "bfloat" : "half";
  } else if (weights_.bits == 32) {
    element = "float";
  }
  const int64_t scales_at = rows() * row_words();
  const int64_t blocks = rows() * row_blocks();
  return Parameters()
      .define("BITS", weights_.bits)
      .define("SPAN", span())
      .define("ELEMENT", element)
      .define("ZEROS", zeros())
      .real("zero", static_cast<float>(weights_.blocks.zero_point + weights_.level_offset()))
      .size("row_words", row_words())
      .size("row_blocks", row_blocks())
      .divisor("block_spans", ceil_div(std::min(weights_.blocks.block, depth()), span()))
      .size("scales_at", scales_at)
      .size("zeros_at", scales_at + blocks)
      .size("table_at", scales_at + blocks * (zeros() != 0 ? 2 : 1));
}

void CompactMatrix::pack_elements(uint32_t* words) const {
  const ConstantData source = weights_.elements.read();
  const size_t pitch = source.bytes.size / rows();
  const int bits = weights_.bits;
  const int source_bits =
      has_levels() ? weights_.blocks.bits : static_cast<int>(8 * size_of(source.dtype));
  const int flip = weights_.blocks.high_first ? 1 : 0;
  const int added = weights_.level_offset();
  for (int64_t row = 0; row < rows(); ++row, words += row_words()) {
    const uint8_t* from = source.as<uint8_t>() + row * pitch;
    if (bits == source_bits && flip == 0 && added == 0) {
      std::memcpy(words, from, depth() * bits / 8);
      continue;
    }
    for (int64_t k = 0, count = depth(); k < count; ++k) {
      const int64_t bit = (k ^ flip) * source_bits;
      const uint32_t element = has_levels() ? (from[bit / 8] >> bit % 8) + added
                                            : to_half(source.as<float>()[row * count + k]);
      words[k * bits / 32] |= (element & ((1U << bits) - 1)) << k * bits % 32;
    }
  }
}

std::vector<uint32_t> CompactMatrix::pack() const {
  constexpr int64_t table_words = 16;
  std::vector<uint32_t> words;
  words.reserve(rows() * (row_words() + row_blocks() * (zeros() != 0 ? 2 : 1)) + table_words);
  words.resize(rows() * row_words());
  pack_elements(words.data());
  append_floats(weights_.scales, 0, words);
  append_floats(weights_.zero_points, weights_.level_offset(), words);
  append_floats(weights_.table, 0, words);
  return words;
}

Operand CompactMatrix::upload(JobBuilder& builder) const {
  if (!is_narrow()) {
    Graph graph;
    return {DataType::uint32, -1, builder.operand(graph.add_constant(weights_.elements)).buffer};
  }
  const Target& target = builder.target();
  const Hash key = Hash().add("opencl compact").add(weights_.key());
  return {DataType::uint32, -1, target.weights.get<Buffer>(key, weights_.elements, [&] {
            const std::vector<uint32_t> words = pack();
            return target.device.allocate(words.size() * sizeof(uint32_t), words.data());
          })};
}

}  // namespace ulna::opencl
