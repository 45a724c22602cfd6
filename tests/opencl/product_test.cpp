#include <cmath>

#include "base/arithmetic.hpp"
#include "builder/builder.hpp"
#include "opencl/harness.hpp"
#include "ops/integer.hpp"
#include "ops/quantize.hpp"

namespace ulna::test {
namespace {

constexpr DataType f32 = DataType::float32;
constexpr DataType i32 = DataType::int32;

/// Makes float or integer products, with weights that keep the results in range.
class Products {
 public:
  Products(Graph& graph, Random& random, DataType dtype)
      : graph_(graph), random_(random), dtype_(dtype) {}

  Value input(const Shape& shape) { return graph_.add_input({dtype_, shape}); }

  Value conv(Value x, const op::Conv& conv, int64_t channels) {
    const Shape shape =
        concatenate(concatenate({channels}, conv.window.size), {x.dim(-1) / conv.groups});
    const Values in = operands(x, shape, channels, shape.count() / channels);
    return dtype_ == f32 ? ulna::apply(conv, in) : ulna::apply(op::IntegerConv{conv, output()}, in);
  }

  Value matmul(Value x, int64_t columns, const Shape& batch = {}) {
    const op::MatMul matmul{random_.chance()};
    const int64_t depth = x.dim(-1);
    const Shape matrix = matmul.transpose_b ? Shape{columns, depth} : Shape{depth, columns};
    const Values in = operands(x, concatenate(batch, matrix), columns, depth);
    return dtype_ == f32 ? ulna::apply(matmul, in)
                         : ulna::apply(op::IntegerMatMul{matmul, output()}, in);
  }

  /// A depthwise convolution and a pointwise one, whose weights are there beforehand.
  Value separable(Value x, const op::Window& window, int64_t multiplier, int64_t channels) {
    has_constant_weights_ = true;
    const Value middle = epilogue(conv(x, {window, x.dim(-1)}, multiplier * x.dim(-1)));
    return conv(middle, {op::Window::of_size(filled(window.rank(), 1)), 1}, channels);
  }

  /// A residual and an activation, or nothing.
  Value epilogue(Value x) {
    if (random_.chance()) {
      return x;
    }
    const Value other = graph_.add_input(x.type());
    return dtype_ == f32
               ? clamp(other + x, -0.5F, 6)
               : ulna::apply(op::IntegerAdd{zero(), 0.6F, zero(), 0.3F, output()}, {x, other});
  }

  op::Window any_window(const Dims& input) {
    op::Window window = op::Window::of_size(filled(input.rank(), 1));
    for (int axis = 0; axis < input.rank(); ++axis) {
      window.size[axis] = random_.pick({1, 2, 3, 3, 5});
      window.strides[axis] = random_.pick({1, 1, 2, 3});
      window.dilations[axis] = random_.pick({1, 1, 1, 2});
      window.pad_before[axis] = random_.integer(0, 3);
      const int64_t missing = window.extent(axis) - input[axis] - window.pad_before[axis];
      window.pad_after[axis] = std::max(missing, random_.integer(0, 3));
    }
    return window;
  }

 private:
  int32_t zero() { return is_8_bit(dtype_) ? random_.integer(lowest(dtype_), highest(dtype_)) : 0; }

  op::Requantize output() {
    return {dtype_, zero(), static_cast<int32_t>(lowest(dtype_)),
            static_cast<int32_t>(highest(dtype_))};
  }

  Value constant(const TensorType& type, double low, double high) {
    return graph_.add_constant(Constant(random_.tensor(type, low, high)));
  }

  /// Now and then the weights come at run time.
  Values operands(Value x, const Shape& shape, int64_t channels, int64_t depth) {
    const TensorType type{dtype_ == f32 ? f32 : random_.pick({DataType::int8, DataType::uint8}),
                          shape};
    const Value w = !has_constant_weights_ && random_.chance(0.3)
                        ? graph_.add_input(type)
                        : graph_.add_constant(Constant(random_.tensor(type)));
    if (dtype_ == f32) {
      return {x, w, random_.chance(0.8) ? constant({f32, {channels}}, -1, 1) : Value()};
    }
    const double middle = type.dtype == DataType::int8 ? 0 : 128;
    const DataType bias = dtype_ == DataType::int16 ? DataType::int64 : i32;
    const double spread = random_.chance(0.3) ? 0 : 5;
    return {x,
            w,
            scalar(graph_, i32, zero()),
            constant({i32, {channels}}, middle - spread, middle + spread),
            constant({bias, {channels}}, -1e4, 1e4),
            constant({f32, {channels}}, 0, 0.01 / std::sqrt(static_cast<double>(depth)))};
  }

  Graph& graph_;
  Random& random_;
  DataType dtype_;
  bool has_constant_weights_ = false;
};

class OpenclProducts : public testing::TestWithParam<DataType> {
 protected:
  static void check(KernelCheck how, FunctionRef<Value(Products&, Random&)> build) {
    how.quick = GetParam() == f32 ? how.quick : std::min(how.quick, 1U);
    how.all = GetParam() == f32 ? how.all : ceil_div(how.all, 3);
    check_kernels(how, [&](Graph& graph, Random& random) {
      Products products(graph, random, GetParam());
      return build(products, random);
    });
  }
};

TEST_P(OpenclProducts, ConvolutionsOfAnyForm) {
  check({.quick = 2, .all = 24}, [](Products& make, Random& random) {
    Dims size;
    for (const int rank = random.pick({1, 2, 2, 2, 3}); size.rank() < rank;) {
      size.push_back(random.integer(1, rank == 3 ? 4 : 11));
    }
    const int64_t groups = random.pick({1, 1, 2, 3});
    const Value x = make.input(concatenate(concatenate({random.integer(1, 2)}, size),
                                           {groups * random.pick({1, 3, 4, 8, 10})}));
    const op::Conv conv{
        random.chance(0.2) ? op::Window::of_size(filled(size.rank(), 1)) : make.any_window(size),
        groups};
    return make.epilogue(make.conv(x, conv, groups * random.pick({1, 4, 7, 24, 37})));
  });
}

TEST_P(OpenclProducts, EveryTileOfAConvolution) {
  check({.quick = 1, .all = 4, .every_variant = true}, [](Products& make, Random&) {
    op::Window window = op::Window::of_size({3, 3});
    window.pad_to_same({9, 15});
    return make.conv(make.input({1, 9, 15, 32}), {window, 1}, 68);
  });
}

TEST_P(OpenclProducts, AChannelsFirstImageAndTwoLayers) {
  check({.quick = 1, .all = 6}, [](Products& make, Random& random) {
    const Value x = channels_last(make.input({2, 3, 12, 10}));
    const Value wide = make.conv(x, {make.any_window({12, 10}), 1}, random.pick({12, 16}));
    return make.epilogue(make.conv(wide, {op::Window::of_size({1, 1}), 1}, 8));
  });
}

TEST_P(OpenclProducts, DepthwiseConvolutions) {
  check({.quick = 2, .all = 18}, [](Products& make, Random& random) {
    const Dims size =
        random.chance(0.8) ? Dims{random.integer(1, 12), random.integer(1, 12)} : Dims{40};
    const int64_t channels = random.pick({2, 7, 8, 20});
    const Value x = make.input(concatenate(concatenate({random.integer(1, 2)}, size), {channels}));
    return make.epilogue(
        make.conv(x, {make.any_window(size), channels}, channels * random.pick({1, 1, 2})));
  });
}

TEST_P(OpenclProducts, EveryPatchOfADepthwiseConvolution) {
  check({.quick = 1, .all = 3, .every_variant = true}, [](Products& make, Random& random) {
    op::Window window = op::Window::of_size({3, 3});
    window.strides = filled(2, random.integer(1, 2));
    window.pad_to_same({9, 11});
    return make.conv(make.input({2, 9, 11, 8}), {window, 8}, 8);
  });
}

TEST_P(OpenclProducts, ADepthwiseConvolutionFeedsAPointwiseOne) {
  check({.quick = 1, .all = 16, .fed_jobs = 1}, [](Products& make, Random& random) {
    const Dims size = random.chance(0.8) ? Dims{random.integer(1, 12), 9} : Dims{40};
    const Value x = make.input(
        concatenate(concatenate({random.integer(1, 2)}, size), {random.pick({4, 8, 20})}));
    return make.epilogue(make.separable(x, make.any_window(size), random.pick({1, 1, 2}),
                                        random.pick({1, 8, 37, 72})));
  });
}

TEST_P(OpenclProducts, MatricesWithBroadcastBatches) {
  check({.quick = 2, .all = 18}, [](Products& make, Random& random) {
    const auto batch = [&] { return random.pick<Shape>({{}, {3}, {2, 1}, {2, 3}}); };
    const Shape matrix{random.pick({1, 5, 33}), random.pick({1, 7, 16, 300})};
    const Value x = make.input(concatenate(batch(), matrix));
    const Shape other_batch = batch();
    return make.epilogue(make.matmul(x, random.pick({1, 8, 10, 40}), other_batch));
  });
}

std::vector<DataType> product_types() {
  using enum DataType;
  return runs_all() ? std::vector{f32, uint8, int8, int16} : std::vector{f32, uint8};
}

INSTANTIATE_TEST_SUITE_P(Types, OpenclProducts, testing::ValuesIn(product_types()),
                         [](const auto& type) { return std::string(to_string(type.param)); });

class OpenclGemmFamilies : public testing::TestWithParam<std::string_view> {};

TEST_P(OpenclGemmFamilies, ConvolveWithRaggedTiles) {
  const std::string_view kernel = GetParam();
  const bool is_tensor = kernel == "gemm_tensor" || kernel == "gemm_warpgroup";
  if (is_tensor && !(kernel == "gemm_tensor" ? has_tensor_cores() : has_warpgroups())) {
    GTEST_SKIP() << "the device lacks these instructions";
  }
  const KernelCheck check{.quick = 1,
                          .all = 4,
                          .kernel = kernel,
                          .for_phone = kernel == "gemm_direct",
                          .in_halves = is_tensor};
  check_kernels(check, [](Graph& graph, Random& random) {
    Products make(graph, random, f32);
    op::Window window = op::Window::of_size({3, 3});
    window.pad_to_same({9, 15});
    return make.epilogue(make.conv(make.input({1, 9, 15, 40}), {window, 1}, 68));
  });
}

INSTANTIATE_TEST_SUITE_P(Kernels, OpenclGemmFamilies,
                         testing::Values("gemm_direct", "gemm_tiled", "gemm_tensor",
                                         "gemm_warpgroup", "gemm_join"),
                         [](const auto& kernel) { return std::string(kernel.param); });

TEST(OpenclKernels, TilesThatTurnXTakeMatricesAndWindows) {
  const KernelCheck check{
      .quick = 1, .all = 24, .variant = "turned", .for_phone = false, .in_halves = false};
  check_kernels(check, [](Graph& graph, Random& random) {
    Products make(graph, random, f32);
    const int64_t channels = random.pick({16, 64, 384});
    const int64_t columns = random.pick({7, 68, 132});
    return make.epilogue(
        random.chance()
            ? make.matmul(make.input({2, 37, channels}), columns, random.pick<Shape>({{}, {2}}))
            : make.conv(make.input({2, 6, 7, channels}), {make.any_window({6, 7}), 1}, columns));
  });
}

TEST(OpenclKernels, AFedTileMayLeaveRowsIdle) {
  const KernelCheck check{
      .quick = 1, .all = 12, .fed_jobs = 1, .variant = "4 rows fed", .for_phone = false};
  check_kernels(check, [](Graph& graph, Random& random) {
    Products make(graph, random, f32);
    return make.epilogue(make.separable(make.input({1, 7, 9, 24}), make.any_window({7, 9}), 1, 40));
  });
}

TEST(OpenclKernels, DotProductsOfBytesAreExact) {
  const KernelCheck check{.quick = 1, .all = 24, .for_phone = true, .byte_dots = true};
  check_kernels(check, [](Graph& graph, Random& random) {
    Products make(graph, random, random.pick({DataType::int8, DataType::uint8}));
    const int64_t channels = random.pick({4, 12, 136});
    const int64_t columns = random.pick({1, 7, 24});
    if (random.chance(0.3)) {
      return make.matmul(make.input({2, 5, channels}), columns, random.pick<Shape>({{}, {2}}));
    }
    const int64_t groups = random.integer(1, 2);
    return make.conv(make.input({2, 5, 6, groups * channels}), {make.any_window({5, 6}), groups},
                     groups * columns);
  });
}

TEST(OpenclKernels, SumsInHalvesStayShortAndMayOverflow) {
  if (!has_half_arithmetic()) {
    GTEST_SKIP() << "the device has no half arithmetic";
  }
  // Each gives an x of one value, and weights that are `first` in one half of the depth and
  // `second` in the other. A plain sum in halves would stall in the first case, and overflow in the
  // second.
  struct Case {
    double x, first, second;
  };
  const Case cases[] = {{1, 1, 1}, {256, 256, -255.875}};
  size_t next = 0;
  check_kernels({.quick = 2, .all = 2, .for_phone = true, .in_halves = true}, [&](Graph& graph,
                                                                                  Random&) {
    const auto [value, first, second] = cases[next++];
    const int64_t half_depth = value == 1 ? 2048 : 8;
    const auto filled_with = [&](const Shape& shape, double element) {
      return full(graph, {f32, shape}, element);
    };
    const Value ones = clamp(graph.add_input({f32, {3, 4}}), 1, 1);
    const Value x = matmul(ones, filled_with({4, 2 * half_depth}, value / 4));
    const Value y = matmul(
        x, concat({filled_with({half_depth, 4}, first), filled_with({half_depth, 4}, second)}, 0));
    return matmul(y, filled_with({4, 4}, 0.25));
  });
}

TEST(OpenclKernels, ExtremeValuesSumPast32Bits) {
  constexpr int64_t depth = 300;
  check_kernels({.quick = 1, .all = 2}, [](Graph& graph, Random&) {
    const Value x = clamp(graph.add_input({DataType::int16, {1, depth}}), 32767, 32767);
    const op::IntegerMatMul matmul{{}, {DataType::int16, 0, -32768, 32767}};
    return ulna::apply(matmul, {x,
                                full(graph, {DataType::uint8, {depth, 2}}, 255),
                                scalar(graph, i32, 0),
                                full(graph, {i32, {2}}, 0),
                                {},
                                full(graph, {f32, {2}}, 1e-5)});
  });
}

TEST(OpenclKernels, LargeWeightsArePrefetched) {
  if (!has_warpgroups()) {
    GTEST_SKIP() << "only Hopper prefetches";
  }
  check_kernels({.all = 1, .for_phone = false, .in_halves = false},
                [](Graph& graph, Random& random) {
                  const Value wide =
                      matmul(graph.add_input({f32, {2, 4096}}), drawn(graph, random, {4096, 4100}));
                  return matmul(wide, drawn(graph, random, {4100, 20}));
                });
}

TEST(OpenclKernels, ProductsOfOneInputShareALaunch) {
  check_kernels({.quick = 1, .all = 6}, [](Graph& graph, Random& random) {
    const Value x = graph.add_input({f32, {2, 4, random.pick({6, 16})}});
    const int64_t columns = random.pick({1, 12});
    Values products;
    for (int i = 0; i < 6; ++i) {
      const Value weights = drawn(graph, random, {columns, x.dim(-1)});
      const Value bias = i == 1 ? Value() : drawn(graph, random, {columns});
      products.push_back(reshape(linear(x, weights, bias), {8, -1}));
    }
    return concat(products, 1);
  });
}

TEST(OpenclKernels, ANormalizationFeedsProductsAndStillReachesOtherReaders) {
  check_kernels({.quick = 1, .all = 16, .fed_jobs = 1}, [](Graph& graph, Random& random) {
    const Value x = normalized_input(graph, random, random.pick({2, 18, 70}), random.pick({4, 40}));
    const int64_t columns = random.pick({4, 36, 72});
    Values results;
    for (int64_t i = random.integer(1, 3); i > 0; --i) {
      results.push_back(linear(x, drawn(graph, random, {columns, x.dim(1)}), {}));
    }
    if (random.chance(0.7)) {
      results.push_back(x);
    }
    return concat(results, 1) * 0.5;  // A feeder does not write into a Concat.
  });
}

TEST(OpenclKernels, AnEpilogueMovesWholeRows) {
  const KernelCheck check{.quick = 2, .all = 12, .fed_jobs = 0, .jobs = 2};
  check_kernels(check, [](Graph& graph, Random& random) {
    // As round the attention of PyTorch's transformers, which has the batch as its second axis.
    const Value x = reshape(normalized_input(graph, random, 30, 16), {2, 5, 3, 16});
    const Value moved = transpose(x, random.pick<Dims>({{1, 0, 2, 3}, {2, 0, 1, 3}}));
    const Value product = linear(moved, drawn(graph, random, {48, 16}), drawn(graph, random, {48}));
    const Value before = reshape(product, {6, 5, 3, 16}) * drawn(graph, random, {5, 1, 1});
    const Value after = transpose(before, {0, 2, 1, 3});
    const Shape other = random.pick<Shape>({after.shape(), {16}, {3, 1, 1}});
    return after + drawn(graph, random, other);
  });
}

TEST(OpenclKernels, AConcatsPartsAreWrittenIntoPlace) {
  check_kernels({.quick = 1, .all = 12, .jobs = 4}, [](Graph& graph, Random& random) {
    Products make(graph, random, f32);
    const auto product = [&](Value x, int64_t columns) {
      return linear(x, drawn(graph, random, {columns, x.dim(1)}), {});
    };
    // As in a U-Net, the first part has another reader.
    const Value skip = product(normalized_input(graph, random, 6, 16), 16);
    const Value other = make.epilogue(product(skip, 16));
    const Value joined = concat({skip, other}, static_cast<int>(random.integer(0, 1)));
    return product(reshape(joined, {-1, 16}), 8);
  });
}

TEST(OpenclKernels, ConvolutionsShareAnEpilogueWithWhatTheyLackLeftIdle) {
  check_kernels({.quick = 1, .all = 8, .rare = {NAN}}, [](Graph& graph, Random& random) {
    const auto convolve = [&](Value x) {
      const Value weights = drawn(graph, random, {8, 1, x.dim(-1)}) * 0.3;
      return ulna::apply(op::Conv{op::Window::of_size({1}), 1},
                         {x, weights, drawn(graph, random, {8})});
    };
    const Value skip = clamp(convolve(graph.add_input({f32, {1, 21, 8}})), 0, 6);
    const Value deep = clamp(convolve(convolve(skip)) + skip, -0.5F, 0.5F);
    return convolve(concat({skip, convolve(deep)}, 2));
  });
}

TEST(OpenclKernels, AConcatCopiesThePartsThatAreNotInPlace) {
  check_kernels({.quick = 1, .all = 24}, [](Graph& graph, Random& random) {
    Values made{graph.add_input({f32, {6, 8}})};
    for (int step = 0; step < 3; ++step) {
      const auto any = [&] { return made[random.integer(0, std::ssize(made) - 1)]; };
      const Value x = made.back();
      const int64_t columns = random.pick({2, 4, 8});
      made.push_back(random.chance(0.7) ? linear(x, drawn(graph, random, {columns, x.dim(1)}), {})
                                        : x * 0.5);
      made.push_back(concat({any(), made.back(), any()}, 1));
    }
    return made.back();
  });
}

TEST(OpenclKernels, EveryTileIsFed) {
  const KernelCheck check{.quick = 1, .all = 3, .every_variant = true, .fed_jobs = 2};
  check_kernels(check, [](Graph& graph, Random& random) {
    const Value x = normalized_input(graph, random, 135, 24);
    const Value image = reshape(linear(x, drawn(graph, random, {24, 24}), {}), {1, 9, 15, 24});
    op::Window window = op::Window::of_size({3, 3});
    window.pad_to_same({9, 15});
    const Value y = Products(graph, random, f32).separable(image, window, 1, 68);
    return concat({reshape(y, {135, 68}), x}, 1) * 0.5;
  });
}

TEST(OpenclKernels, AProductThatNeedsItsInputTwiceIsNotFed) {
  check_kernels({.quick = 1, .all = 3, .fed_jobs = 0}, [](Graph& graph, Random& random) {
    const Value x = normalized_input(graph, random, 40, 40);
    const Value with_residual = linear(x, drawn(graph, random, {40, 40}), {}) + x;
    const Value y = normalized_input(graph, random, 40, 40);
    return concat({with_residual, matmul(y, y)}, 1);
  });
}

TEST(OpenclKernels, TransposedConvolutions) {
  check_kernels({.quick = 1, .all = 8}, [](Graph& graph, Random& random) {
    const Dims size = random.pick<Dims>({{9}, {5, 6}, {3, 4, 3}});
    op::Window window = Products(graph, random, f32).any_window(size);
    for (int axis = 0; axis < size.rank(); ++axis) {
      window.pad_before[axis] = random.integer(-1, 1);
      window.pad_after[axis] = random.integer(-1, 1);
    }
    const int64_t groups = random.integer(1, 2);
    const int64_t channels = random.pick({1, 3, 8});
    const Value x =
        graph.add_input({f32, concatenate(concatenate({2}, size), {groups * channels})});
    const Value w =
        graph.add_input({f32, concatenate(concatenate({groups * 5}, window.size), {channels})});
    return ulna::apply(op::ConvTranspose{window, groups},
                       {x, w, graph.add_input({f32, {groups * 5}})});
  });
}

}  // namespace
}  // namespace ulna::test
