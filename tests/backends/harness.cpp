#include "backends/harness.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>

#include "backends/cpu/cpu_backend.hpp"
#include "base/arithmetic.hpp"
#include "base/checksum.hpp"
#include "base/error.hpp"
#include "planner/plan.hpp"

namespace ulna::test {
namespace {

/// As floats, these bytes are NaNs.
constexpr std::byte poison{0xff};

/// Poisoned memory that ends at an inaccessible page and has guard bytes before it.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(size_t size)
      : page_(sysconf(_SC_PAGESIZE)), accessible_(round_up(size, page_) + page_) {
    base_ = static_cast<std::byte*>(mmap(nullptr, accessible_ + page_, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(base_ + accessible_, page_, PROT_NONE);
    std::fill_n(base_, accessible_, poison);
    data_ = base_ + accessible_ - size;
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(base_, accessible_ + page_); }

  std::byte* data() const { return data_; }

  bool intact() const {
    return std::all_of(base_, data_, [](std::byte byte) { return byte == poison; });
  }

 private:
  size_t page_;
  size_t accessible_;
  std::byte* base_;
  std::byte* data_;
};

using OutputCheck =
    FunctionRef<testing::AssertionResult(const TensorView& actual, const Tensor& expected)>;

testing::AssertionResult runs_within_guards(const Plan& plan, ThreadPool& threads,
                                            const std::vector<Tensor>& inputs,
                                            const std::vector<Tensor>& expected,
                                            OutputCheck check) {
  std::deque<GuardedBuffer> buffers;
  std::vector<const void*> input_data;
  for (const Tensor& input : inputs) {
    std::byte* data = buffers.emplace_back(input.byte_size()).data();
    input_data.push_back(std::memcpy(data, input.data(), input.byte_size()));
  }
  std::vector<void*> output_data;
  output_data.reserve(expected.size());
  for (const Tensor& output : expected) {
    output_data.push_back(buffers.emplace_back(output.byte_size()).data());
  }
  std::vector<void*> operands(plan.most_operands());
  std::byte* arena = buffers.emplace_back(plan.arena_bytes()).data();
  plan.run({input_data, output_data, arena, operands.data()}, threads);

  if (!std::all_of(buffers.begin(), buffers.end(), std::mem_fn(&GuardedBuffer::intact))) {
    return testing::AssertionFailure() << "guard bytes were written";
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (std::memcmp(input_data[i], inputs[i].data(), inputs[i].byte_size()) != 0) {
      return testing::AssertionFailure() << "input " << i << " was written";
    }
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    const TensorView actual(expected[i].dtype(), expected[i].shape(), output_data[i]);
    if (testing::AssertionResult result = check(actual, expected[i]); !result) {
      return result << " in output " << i;
    }
  }
  return testing::AssertionSuccess();
}

constexpr auto any_input = [](const TensorType& type, Random& random) {
  return random.tensor(type);
};

testing::AssertionResult agrees(unsigned seed, FunctionRef<void(Graph&, Random&)> build,
                                FunctionRef<Tensor(const TensorType&, Random&)> make_input,
                                double tolerance, Precision precision) {
  Graph original;
  Random random(seed);
  build(original, random);
  std::vector<Tensor> inputs;
  for (const Value input : original.inputs) {
    inputs.push_back(make_input(input.type(), random));
  }
  const std::vector<Tensor> expected = evaluate(original, inputs);

  for (const int thread_count : {1, 3}) {
    ThreadPool threads(thread_count);
    for (const cpu::Isa isa : cpu::available_isas()) {
      const std::unique_ptr<Backend> backend = cpu::make_backend(isa);
      const bool is_offered = std::ranges::count(backend->info().precisions, precision) > 0;
      if (!is_offered && isa != cpu::available_isas().back()) {
        continue;
      }
      Graph graph;
      Random same_random(seed);
      build(graph, same_random);
      const Backend* backends[] = {backend.get()};
      WeightCache weights;
      const Plan plan(graph, backends, {weights, threads, precision});
      const auto is_near = [&](const TensorView& actual, const Tensor& wanted) {
        return is_offered ? agree(actual, wanted, tolerance) : agree(actual, wanted);
      };
      if (auto result = runs_within_guards(plan, threads, inputs, expected, is_near); !result) {
        return result << format(", with seed {} on {} and {} threads, for\n{}", seed, isa,
                                thread_count, original);
      }
    }
  }
  return testing::AssertionSuccess();
}

/// Random bytes, or one that makes extreme integers, huge floats or NaNs.
PreparedPart forged_part(size_t size, Random& random) {
  std::string bytes(size, static_cast<char>(random.pick({0x7f, 0x80, 0xff})));
  if (random.chance()) {
    std::ranges::generate(bytes, [&] { return static_cast<char>(random.integer(0, 255)); });
  }
  std::vector<uint64_t> sums;
  for (size_t offset = 0; offset < size; offset += checksum_chunk) {
    sums.push_back(checksum(std::string_view(bytes).substr(offset, checksum_chunk)));
  }
  return {copy_bytes(bytes),
          copy_bytes({reinterpret_cast<const char*>(sums.data()), checksums_size(size)})};
}

}  // namespace

unsigned seed_step() {
  const char* step = std::getenv("ULNA_TEST_SEED_STEP");
  return step != nullptr ? std::max(std::stoi(step), 1) : 1;
}

testing::AssertionResult cpu_agrees(unsigned seed, FunctionRef<void(Graph&, Random&)> build,
                                    FunctionRef<Tensor(const TensorType&, Random&)> make_input,
                                    double tolerance) {
  return agrees(seed, build, make_input, tolerance, Precision::fp32);
}

testing::AssertionResult cpu_agrees(unsigned seed, FunctionRef<void(Graph&, Random&)> build,
                                    double tolerance) {
  return agrees(seed, build, any_input, tolerance, Precision::fp32);
}

testing::AssertionResult cpu_agrees_in(Precision precision, unsigned seed,
                                       FunctionRef<void(Graph&, Random&)> build,
                                       FunctionRef<Tensor(const TensorType&, Random&)> make_input,
                                       double tolerance) {
  return agrees(seed, build, make_input, tolerance, precision);
}

testing::AssertionResult cpu_agrees_in_halves(unsigned seed,
                                              FunctionRef<void(Graph&, Random&)> build) {
  // One half is rounded by up to 5e-4.
  return agrees(seed, build, any_input, 4e-3, Precision::fp16);
}

Tensor cpu_result(Graph& graph, const Tensor& input, Precision precision) {
  Tensor result(graph.outputs[0].dtype(), graph.outputs[0].shape());
  const std::unique_ptr<Backend> backend = cpu::make_backend(cpu::available_isas().back());
  const Backend* backends[] = {backend.get()};
  WeightCache weights;
  ThreadPool threads(1);
  const Plan plan(graph, backends, {weights, threads, precision});
  const void* inputs[] = {input.data()};
  void* outputs[] = {result.data()};
  std::vector<void*> operands(plan.most_operands());
  const GuardedBuffer arena(plan.arena_bytes());
  plan.run({inputs, outputs, arena.data(), operands.data()}, threads);
  return result;
}

testing::AssertionResult cpu_survives_forged_weights(unsigned seed,
                                                     FunctionRef<void(Graph&, Random&)> build) {
  const auto built = [&](Graph& graph) -> Graph& {
    Random same_random(seed);
    build(graph, same_random);
    return graph;
  };
  Graph original;
  Random random(seed);
  std::vector<Tensor> inputs;
  for (const Value input : built(original).inputs) {
    inputs.push_back(random.tensor(input.type()));
  }
  const std::vector<Tensor> honest = evaluate(original, inputs);
  const auto differs = [](const TensorView& actual, const Tensor& expected) {
    return agree(actual, expected) ? testing::AssertionFailure() << "the forgery was not used"
                                   : testing::AssertionSuccess();
  };

  ThreadPool threads(1);
  for (const cpu::Isa isa : cpu::available_isas()) {
    const std::unique_ptr<Backend> backend = cpu::make_backend(isa);
    const Backend* backends[] = {backend.get()};
    Graph first;
    WeightCache packed;
    const Plan saved(built(first), backends, {packed, threads, Precision::fp32});
    PreparedParts parts = packed.prepared().collect();
    for (auto& [key, part] : parts) {
      part = forged_part(part.bytes.size(), random);
    }
    Graph second;
    WeightCache forged(parts, threads);
    const Plan plan(built(second), backends, {forged, threads, Precision::fp32});
    if (auto result = runs_within_guards(plan, threads, inputs, honest, differs); !result) {
      return result << format(", with seed {} on {}, for\n{}", seed, isa, original);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace ulna::test
