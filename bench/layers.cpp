// Times each step of a model's plan on the cpu backend, against the processor's limit.
//
//   ulna_layers MODEL [THREADS [RUNS]]
//
// Open dimensions get their default sizes, and only the first segment runs.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <random>

#include "backends/cpu/cpu_backend.hpp"
#include "backends/cpu/kernels/gemm.hpp"
#include "backends/reference/reference_backend.hpp"
#include "base/elements.hpp"
#include "base/error.hpp"
#include "formats/formats.hpp"
#include "lowering/segment.hpp"
#include "passes/passes.hpp"
#include "planner/plan.hpp"

namespace ulna {
namespace {

double microseconds_of(FunctionRef<void()> action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

/// Multiply-adds a microsecond on one core: the GEMM kernel's own, on operands in the nearest
/// cache.
double limit_of(cpu::Isa isa, bool integer) {
  const auto& kernels = cpu::kernels<cpu::GemmKernels>(isa);
  const cpu::Dot integer_dot = has_byte_dot(isa) ? cpu::Dot::bytes : cpu::Dot::words;
  constexpr int64_t rows = 1200;
  constexpr int64_t k_groups = 96;
  const int64_t columns = int64_t{kernels.lanes} * kernels.panel_vectors;
  Tensor zeros(DataType::int32, {k_groups, columns});
  Tensor sums(DataType::int32, {columns});
  std::memset(zeros.data(), 0, zeros.byte_size());
  const auto* operands = static_cast<const std::byte*>(zeros.data());
  const cpu::GemmArgs args{{.data = operands, .count = rows, .run_k_groups = k_groups},
                           {operands, columns, columns, k_groups},
                           {integer ? cpu::OutputForm::int32 : cpu::OutputForm::real,
                            static_cast<std::byte*>(sums.data())}};
  double best = 1e30;
  for (int attempt = 0; attempt < 1000; ++attempt) {
    best = std::min(
        best, microseconds_of([&] { kernels[integer ? integer_dot : cpu::Dot::floats](args); }));
  }
  const int per_k_group = !integer ? 1 : (integer_dot == cpu::Dot::bytes ? 4 : 2);
  return static_cast<double>(rows * columns * k_groups * per_k_group) / best;
}

struct Work {
  double float_macs = 0;
  double integer_macs = 0;
  std::string ops;
};

void add_work(const Node& node, Work& work) {
  const std::string_view name = node.op.name();
  const double macs = node.multiply_adds();
  const std::string detail = macs > 0 ? to_string(node.input(1).shape()) : "";
  (name.starts_with("Integer") ? work.integer_macs : work.float_macs) += macs;
  work.ops = format("{}{} {}", name, detail, work.ops);
}

/// Walks back through the nodes that a step has replaced.
void collect_work(Value value, const Node& step, const std::vector<const Node*>& producers,
                  Work& work) {
  if (!value || producers[value.id()] == nullptr ||
      std::find(step.inputs.begin(), step.inputs.end(), value) != step.inputs.end()) {
    return;
  }
  add_work(*producers[value.id()], work);
  for (const Value input : producers[value.id()]->inputs) {
    collect_work(input, step, producers, work);
  }
}

Tensor sample_input(const TensorType& type) {
  std::mt19937 random;
  Tensor tensor(type.dtype, type.shape);
  const bool is_index = !is_float(type.dtype) && size_of(type.dtype) > 2;
  for (int64_t i = 0; i < type.shape.count(); ++i) {
    const auto byte = static_cast<double>(random() % 128);
    set_real(tensor, i, is_index ? 1 : (is_float(type.dtype) ? byte / 128 : byte));
  }
  return tensor;
}

/// The shortest of each step's times, which other work on the machine disturbs least.
std::vector<double> time_steps(const Plan& plan, const Graph& graph, ThreadPool& threads,
                               int runs) {
  std::vector<Tensor> tensors;
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  for (const Value input : graph.inputs) {
    inputs.push_back(tensors.emplace_back(sample_input(input.type())).data());
  }
  for (const TensorType& type : plan.output_types()) {
    outputs.push_back(tensors.emplace_back(type.dtype, type.shape).data());
  }
  const std::shared_ptr<void> arena = allocate(plan.arena_bytes(), plan.arena_alignment());
  std::vector<void*> operands(plan.most_operands());
  const PlanMemory memory{inputs, outputs, static_cast<std::byte*>(arena.get()), operands.data()};

  std::vector<double> times(plan.step_count(), 1e30);
  for (int run = 0; run < runs; ++run) {
    for (size_t step = 0; step < plan.step_count(); ++step) {
      const double time = microseconds_of([&] { plan.run_step(step, memory, threads); });
      times[step] = std::min(times[step], time);
    }
  }
  return times;
}

void print(const std::string& line) { std::puts(line.c_str()); }

void profile(const std::string& path, int thread_count, int runs) {
  std::shared_ptr<const Program> program;
  const double reading = microseconds_of([&] { program = read_model_file(path, {}); });
  Segment segment;
  const double lowering =
      microseconds_of([&] { segment = lower_main(*program, program->default_shapes); });
  Graph& graph = *segment.graph;
  const double passes = microseconds_of([&] { simplify(graph); });
  std::vector<const Node*> producers(graph.value_count());
  for (const Node* node : graph.nodes) {
    producers[node->output().id()] = node;
  }

  const cpu::Isa isa = cpu::chosen_isa();
  const std::unique_ptr<Backend> owned[] = {cpu::make_backend(isa), make_reference_backend()};
  const Backend* backends[] = {owned[0].get(), owned[1].get()};
  ThreadPool threads(thread_count);
  WeightCache weights;
  std::optional<Plan> plan;
  const double planning = microseconds_of([&] {
    plan.emplace(graph, backends, CompileContext{weights, threads});
  });

  const std::vector<double> times = time_steps(*plan, graph, threads, runs);
  const double float_limit = limit_of(isa, false) * thread_count;
  const double integer_limit = limit_of(isa, true) * thread_count;
  double total = 0;
  double total_at_limit = 0;
  print("      us    MMAC  limit  result and ops");
  for (size_t i = 0; i < times.size(); ++i) {
    const Node& step = *graph.nodes[i];
    Work work;
    collect_work(step.output(), step, producers, work);
    const double at_limit = work.float_macs / float_limit + work.integer_macs / integer_limit;
    print(format("{:8.1f} {:7.2f} {:5.0f}%  {} {}", times[i],
                 (work.float_macs + work.integer_macs) / 1e6, 100 * at_limit / times[i],
                 step.output().shape(), work.ops));
    total += times[i];
    total_at_limit += at_limit;
  }
  print(format("{:.1f} us, {:.0f}% of {:.0f} float and {:.0f} integer GMAC/s on {}", total,
               100 * total_at_limit / total, float_limit / 1e3, integer_limit / 1e3, isa));
  print(
      format("read {:.0f} us, lower {:.0f}, passes {:.0f}, plan and pack {:.0f}; arena {} bytes, "
             "at least {}; weights {}",
             reading, lowering, passes, planning, plan->arena_bytes(),
             plan->whole_need().lower_bound, weights.live_bytes()));
}

}  // namespace
}  // namespace ulna

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: ulna_layers MODEL [THREADS [RUNS]]\n", stderr);
    return 2;
  }
  try {
    ulna::profile(argv[1], argc > 2 ? std::stoi(argv[2]) : 1, argc > 3 ? std::stoi(argv[3]) : 40);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
