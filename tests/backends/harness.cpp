#include "backends/harness.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>

#include "backends/cpu/cpu_backend.hpp"
#include "base/arithmetic.hpp"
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

testing::AssertionResult plan_agrees(const Plan& plan, ThreadPool& threads,
                                     const std::vector<Tensor>& inputs,
                                     const std::vector<Tensor>& expected, double tolerance) {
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
    if (testing::AssertionResult result = agree(actual, expected[i], tolerance); !result) {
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
  if (const char* step = std::getenv("ULNA_TEST_SEED_STEP"); step && seed % std::stoi(step) != 0) {
    return testing::AssertionSuccess();
  }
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
      Graph graph;
      Random same_random(seed);
      build(graph, same_random);
      const std::unique_ptr<Backend> backend = cpu::make_backend(isa);
      const Backend* backends[] = {backend.get()};
      WeightCache weights;
      const Plan plan(graph, backends, {weights, threads, precision});
      if (auto result = plan_agrees(plan, threads, inputs, expected, tolerance); !result) {
        return result << format(", with seed {} on {} and {} threads, for\n{}", seed, isa,
                                thread_count, original);
      }
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace

testing::AssertionResult cpu_agrees(unsigned seed, FunctionRef<void(Graph&, Random&)> build,
                                    FunctionRef<Tensor(const TensorType&, Random&)> make_input,
                                    double tolerance) {
  return agrees(seed, build, make_input, tolerance, Precision::fp32);
}

testing::AssertionResult cpu_agrees(unsigned seed, FunctionRef<void(Graph&, Random&)> build,
                                    double tolerance) {
  return agrees(seed, build, any_input, tolerance, Precision::fp32);
}

testing::AssertionResult cpu_agrees_in_halves(unsigned seed,
                                              FunctionRef<void(Graph&, Random&)> build) {
  // A few times the rounding of one half, which is 5e-4.
  return agrees(seed, build, any_input, 4e-3, Precision::fp16);
}

}  // namespace ulna::test
