// The ops that read compact weights where they lie: a matrix product, and an embedding's lookup.

#include <algorithm>
#include <bit>

#include "backends/opencl/absorbing.hpp"
#include "backends/opencl/compact_matrix.hpp"
#include "backends/opencl/elementwise.hpp"
#include "backends/opencl/layers/product.hpp"
#include "backends/opencl/relay.hpp"
#include "base/arithmetic.hpp"
#include "ops/normalize.hpp"

namespace ulna::opencl {
namespace {

CompactMatrix matrix_of(const Node& node, const JobBuilder& builder) {
  std::optional<CompactMatrix> matrix = CompactMatrix::of(node);
  if (!matrix) {
    fail(ErrorKind::internal, "{} has no compact weights", node.layer);
  }
  if (builder.target().precision == Precision::fp16) {
    matrix->round_to_halves();
  }
  return *std::move(matrix);
}

/// The shape of matvec.cl's work, in the words of its macros.
struct MatvecTile {
  int rows;
  int parts;
  int rounds;
  int span;

  int64_t staged_floats() const { return int64_t{4} * rows * rounds * parts * (span / 4 | 1); }
};

MatvecTile matvec_tile(const CompactMatrix& matrix, int64_t rows, const Traits& traits) {
  // Four neighbours read 64 bytes of a row together.
  constexpr int fewest_parts = 4;
  // More would leave room for too few groups on a compute unit, and take too long to compile.
  constexpr int64_t most_staged_floats = 2560;
  const int64_t most_products_in_a_tile = traits.is_gpu ? 128 : 32;
  constexpr int64_t most_rounds = 8;
  const int group_size = leg_group_size(traits);
  const int64_t spans = ceil_div(matrix.depth(), matrix.span());
  // A prompt's rows fill the device, so all its products have one tile, and need few programs.
  const bool is_prompt = rows > 4;
  const auto most_parts = std::min<uint64_t>(std::min(is_prompt ? 8 : 32, group_size), spans);
  MatvecTile tile{rows > 1 ? 4 : 1, static_cast<int>(std::bit_floor(most_parts)), 1, matrix.span()};
  // Large teams fill the device, but each group has to stage all of x.
  const auto has_too_many_groups = [&] {
    return !is_prompt &&
           ceil_div(matrix.rows() * tile.parts, group_size) > 2 * traits.compute_units;
  };
  while (tile.parts > fewest_parts &&
         (has_too_many_groups() || tile.staged_floats() > most_staged_floats)) {
    tile.parts /= 2;
  }
  const int64_t most =
      std::clamp<int64_t>(std::min(most_staged_floats / tile.staged_floats(),
                                   most_products_in_a_tile / (tile.rows * tile.span)),
                          1, most_rounds);
  const int64_t needed = ceil_div(spans, tile.parts);
  tile.rounds = static_cast<int>(ceil_div(needed, ceil_div(needed, most)));
  return tile;
}

/// Starts the epilogue afresh, from the kernel's sum with that number.
void start_from_sum(int number, const Node& matmul, Epilogue& epilogue, JobBuilder& builder) {
  std::string sum = format("anchor[{}]", number);
  if (const Value bias = matmul.input(2)) {
    sum += " + " + epilogue.element(builder.operand(bias), bias.shape(), matmul.output().shape());
  }
  epilogue.append(DataType::float32, sum);
}

void add_matvec(const Node& node, const CompactMatrix& matrix, int64_t rows, JobBuilder& builder) {
  const Chain& chain = builder.chain();
  const Traits& traits = builder.traits();
  builder.require_loop(matrix.depth());
  Parameters operands = matrix.parameters();
  operands.reads("w", matrix.upload(builder));
  const Node* normalize = chain.absorbed.empty() ? nullptr : chain.absorbed[0];
  operands.reads("x", builder.operand((normalize != nullptr ? *normalize : node).input(0)));
  if (normalize != nullptr) {
    operands.real("epsilon", normalize->op.as<op::Normalize>()->epsilon);
    if (const Value gains = normalize->input(1)) {
      operands.reads("gains", builder.operand(gains));
    }
  }

  Epilogue epilogue(DataType::float32, 1, matrix.rows());
  for (const Chain& partner : chain.partner) {
    operands.reads("other", matrix_of(*partner.anchor, builder).upload(builder));
    start_from_sum(1, *partner.anchor, epilogue, builder);
    builder.append_followers(partner, epilogue);
    epilogue.hold(partner.output().id());
  }
  start_from_sum(0, node, epilogue, builder);
  builder.complete(epilogue);

  const MatvecTile tile = matvec_tile(matrix, rows, traits);
  const int64_t group_size = leg_group_size(traits);
  const int64_t column_tiles = ceil_div(matrix.rows() * tile.parts, group_size);
  // The board has x and each item's sum of squares, and later up to three sums of each.
  const int64_t board =
      std::max(tile.staged_floats(), 2 * group_size * tile.rows) + group_size * tile.rows;
  Launch launch = leg_launch({"compact", "matvec"}, ceil_div(rows, tile.rows) * column_tiles, board,
                             rows, traits);
  launch.append(operands)
      .define("ROWS", tile.rows)
      .define("PARTS", tile.parts)
      .define("ROUNDS", tile.rounds)
      .define("MATRICES", 1 + chain.partner.size())
      .define("NORMALIZES", normalize != nullptr)
      .size("rows", rows)
      .size("columns", matrix.rows())
      .size("depth", matrix.depth())
      .size("spans", ceil_div(matrix.depth(), tile.span))
      .divisor("column_tiles", column_tiles);
  epilogue.attach_to(launch);
  builder.add(std::move(launch));
}

/// The floats lie in the arena, and only for this product.
void add_widened_product(const Node& node, const CompactMatrix& matrix, int64_t rows,
                         JobBuilder& builder) {
  const int64_t depth = matrix.depth();
  const Product product(node, depth, builder);
  Gemm gemm{1, rows, matrix.rows(), depth, depth, product.sum()};
  gemm.reads_matrix(depth);
  const Value x = node.input(0);
  gemm.x = builder.operand(x);
  if (product.uses_tensor_cores() && gemm.x.storage != DataType::float16) {
    gemm.x = builder.repack(x, Copy::of(builder.view(x), x.shape()), DataType::float16);
  }
  gemm.w_batch = depth * gemm.w_stride();
  gemm.w = builder.scratch(product.weight_storage(), gemm.w_batch);

  const int group_size = builder.traits().usual_group_size();
  Launch widen("widen", {"compact", "widen"}, ceil_div(gemm.w_batch / 4, group_size), group_size);
  widen.append(matrix.parameters())
      .reads("w", matrix.upload(builder))
      .writes("y", gemm.w)
      .size("columns", gemm.columns)
      .size("depth", depth)
      .divisor("y_stride", gemm.w_stride());
  builder.add(std::move(widen));
  add_gemm(gemm, product, builder);
}

void add_lookup(const Node& node, const CompactMatrix& matrix, JobBuilder& builder) {
  Epilogue epilogue(DataType::float32, 4);
  builder.complete(epilogue);
  Launch launch =
      launch_over(node.output().count(), "lookup", {"status", "indices", "compact", "lookup"},
                  epilogue, builder.traits());
  launch.append(matrix.parameters())
      .define("DEPTH", 1)
      .reads("w", matrix.upload(builder))
      .reads("indices", builder.operand(node.input(1)))
      .sizes("sizes", {matrix.rows()})
      .divisor("depth", matrix.depth());
  builder.add_index_check(launch);
  builder.add(std::move(launch));
}

}  // namespace

void add_compact(const Node& node, JobBuilder& builder) {
  const CompactMatrix matrix = matrix_of(node, builder);
  if (node.op.id() == OpId::gather) {
    return add_lookup(node, matrix, builder);
  }
  const int64_t rows = node.output().count() / matrix.rows();
  (rows <= most_matvec_rows ? add_matvec : add_widened_product)(node, matrix, rows, builder);
}

}  // namespace ulna::opencl
