// `ulna devices --test`: small networks on the opencl device, held against the cpu backend.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <random>

#include <ulna/graph_builder.hpp>
#include <ulna/ulna.hpp>

#include "commands.hpp"
#include "measurements.hpp"
#include "session.hpp"
#include "support/json.hpp"
#include "support/values.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

/// A network with one input and one output, whose numbers are seeded.
class TestNetwork : public GraphBuilder {
 public:
  Value start(const Shape& shape) {
    input_ = noise(shape, 1);
    return input("x", {DataType::float32, shape});
  }

  /// They keep the results about as large as the operands.
  Value weights(const Shape& shape) { return constant(noise(shape, spread_of(shape))); }

  Value byte_weights(const Shape& shape) {
    const double spread = spread_of(shape);
    const Quantization steps{{static_cast<float>(spread / 127)}, {0}};
    const std::vector<double> values = real_values(noise(shape, spread), {});
    return constant(tensor_of(values, DataType::int8, shape, steps), steps);
  }

  const Tensor& sample() const { return input_; }
  Tensor other_sample() { return noise(input_.shape(), 1); }

 private:
  static double spread_of(const Shape& shape) {
    return std::sqrt(3.0 * static_cast<double>(shape[0]) / static_cast<double>(shape.count()));
  }

  Tensor noise(const Shape& shape, double spread) {
    Tensor tensor(DataType::float32, shape);
    std::uniform_real_distribution<double> uniform(-spread, spread);
    std::ranges::generate(tensor.values<float>(), [&] { return uniform(random_); });
    return tensor;
  }

  std::mt19937 random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): reports are to be comparable.
  Tensor input_;
};

using TestValue = GraphBuilder::Value;

ConvOptions same_size(int64_t groups = 1) {
  return {.pad_before = {1, 1}, .pad_after = {1, 1}, .groups = groups};
}

TestValue convolutions(TestNetwork& net) {
  TestValue x = net.start({1, 28, 28, 64});
  for (int layer = 0; layer < 4; ++layer) {
    x = net.clamp(net.conv(x, net.weights({64, 3, 3, 64}), {}, same_size()), 0, 6);
  }
  return x;
}

TestValue byte_convolutions(TestNetwork& net) {
  const Quantization steps{{1.0F / 32}, {-3}};
  TestValue x = net.quantize(net.start({1, 28, 28, 64}), DataType::int8, steps);
  for (int layer = 0; layer < 4; ++layer) {
    x = net.quantize(net.conv(x, net.byte_weights({64, 3, 3, 64}), {}, same_size()), DataType::int8,
                     steps);
  }
  return x;
}

TestValue depthwise_and_pool(TestNetwork& net) {
  const TestValue x = net.start({1, 56, 56, 64});
  return net.pool(net.conv(x, net.weights({64, 3, 3, 1}), {}, same_size(64)), Pooling::max,
                  {.size = {2, 2}, .strides = {2, 2}});
}

TestValue attention(TestNetwork& net) {
  const TestValue x = net.op("LayerNormalization", {net.start({1, 4, 128, 32}), net.weights({32})});
  const TestValue projected = net.fully_connected(x, net.weights({32, 32}), {});
  return net.op("Attention", {projected, projected, x});
}

struct DeviceTest {
  std::string_view name;
  TestValue (*build)(TestNetwork&);
  std::string_view arithmetic;
  /// Of the relative L2 error.
  double tolerance;
};

constexpr DeviceTest device_tests[] = {
    {"convolutions", convolutions, "fp32", 1e-4},
    {"convolutions", convolutions, "fp16", 1e-2},
    {"convolutions", byte_convolutions, "int8", 0},
    {"depthwise, pool", depthwise_and_pool, "fp32", 1e-4},
    {"attention", attention, "fp32", 1e-4},
    {"attention", attention, "fp16", 1e-2},
};

struct TestOutcome {
  /// Empty if it passed.
  std::string failure{};
  double error = NAN;
  double first_result_ms = NAN;
  double ms = NAN;
  double cpu_ms = NAN;
};

double median_ms(Session& session, const Tensor& input) {
  constexpr double timed_ms = 100;
  std::vector<double> times;
  for (double total = 0; total < timed_ms; total += times.back()) {
    const Stopwatch stopwatch;
    session.run({{"x", input}});
    times.push_back(stopwatch.ms());
  }
  return RunTimes(std::move(times)).percentile(50);
}

double relative_error(const Tensor& result, const Tensor& expected) {
  const std::vector<double> got = real_values(result, {});
  const std::vector<double> wanted = real_values(expected, {});
  double difference = 0;
  double size = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    difference += std::pow(got.at(i) - wanted[i], 2);
    size += std::pow(wanted[i], 2);
  }
  return std::sqrt(difference / size);
}

TestOutcome outcome_of(const DeviceTest& test, const Runtime& runtime) {
  TestNetwork net;
  net.output("y", test.build(net));
  const Model model = net.build();
  Session on_cpu = runtime.load(model, {.backends = {"cpu"}});
  const Results expected = on_cpu.run({{"x", net.sample()}});

  // Without a cache, the driver's compiler is tested too.
  SessionOptions options{.backends = {"opencl"}, .fallback = false};
  options.precision = test.arithmetic == "fp16" ? Precision::fp16 : Precision::fp32;
  options.cache_dir = "";
  TestOutcome outcome{.cpu_ms = median_ms(on_cpu, net.sample())};
  try {
    const Stopwatch starting;
    Session session = runtime.load(model, options);
    const Results first = session.run({{"x", net.sample()}});
    outcome.first_result_ms = starting.ms();
    outcome.error = relative_error(first[0], expected[0]);
    outcome.ms = median_ms(session, net.sample());
    if (outcome.error <= test.tolerance) {
      // Later runs may come from a command buffer. One that did nothing would give the old result.
      const Tensor other = net.other_sample();
      const double error =
          relative_error(session.run({{"x", other}})[0], on_cpu.run({{"x", other}})[0]);
      outcome.error = error <= outcome.error ? outcome.error : error;
    }
    if (!(outcome.error <= test.tolerance)) {
      outcome.failure = format("the error may be {} at most", test.tolerance);
    }
  } catch (const Error& error) {
    outcome.failure = error.what();
  }
  return outcome;
}

/// At once, so that a driver that ends the process leaves the lines so far.
void print_now(std::string_view line) {
  print(line);
  std::fflush(stdout);
}

}  // namespace

void test_device(const RuntimeOptions& options, bool json) {
  std::vector<std::string> logged;
  const Runtime runtime =
      start_runtime(options, [&](std::string_view message) { logged.emplace_back(message); });
  const BackendInfo* device = runtime.device_spec().find("opencl");
  if (device == nullptr) {
    // All that it has said so far is why backends are missing.
    throw Error(ErrorKind::device, join(logged));
  }
  const BackendInfo& cpu = *runtime.device_spec().find("cpu");
  if (!json) {
    print(format("ulna {}", version()));
    print(format("opencl: {} ({}; {})", device->device, device->instruction_set,
                 bytes_text(device->memory_bytes)));
    print(format("cpu: {} ({})\n", cpu.device, cpu.instruction_set));
    print_now(format("{:<22}{:>8}{:>17}{:>10}{:>10}", "network", "error", "first result ms", "ms",
                     "cpu ms"));
  }
  Json tests = Json::array();
  int failures = 0;
  for (const DeviceTest& test : device_tests) {
    const auto [failure, error, first_result_ms, ms, cpu_ms] = outcome_of(test, runtime);
    failures += failure.empty() ? 0 : 1;
    tests.push_back({{"network", test.name},
                     {"arithmetic", test.arithmetic},
                     {"failure", failure.empty() ? Json() : Json(failure)},
                     {"error", error},
                     {"first_result_ms", first_result_ms},
                     {"ms", ms},
                     {"cpu_ms", cpu_ms}});
    if (!json) {
      print_now(format("{:<17}{:<5}{:>8.0e}{:>17.0f}{:>10.3f}{:>10.3f}  {}", test.name,
                       test.arithmetic, error, first_result_ms, ms, cpu_ms,
                       failure.empty() ? "ok" : "FAILED: " + failure));
    }
  }
  if (json) {
    print_json({{"version", version()},
                {"device", device->device},
                {"instruction_set", device->instruction_set},
                {"cpu", cpu.device},
                {"tests", tests}});
  }
  if (failures > 0) {
    throw Error(ErrorKind::device,
                format("{} of {} tests failed on {}", failures, tests.size(), device->device));
  }
}

}  // namespace ulna::cli
