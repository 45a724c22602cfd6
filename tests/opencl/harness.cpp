#include "opencl/harness.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/opencl/layers/layers.hpp"
#include "backends/opencl/part.hpp"
#include "backends/opencl/storage.hpp"
#include "base/elements.hpp"
#include "builder/builder.hpp"
#include "ops/normalize.hpp"

namespace ulna::test {
namespace {

using opencl::Traits;

/// Halves have 11 bits, and a few layers round in turn.
constexpr double half_tolerance = 2e-3;

Traits desktop_traits(Traits traits) {
  traits.is_gpu = traits.has_fast_local = true;
  traits.compute_units = 64;
  // PoCL's pointers are plain addresses too.
  traits.shares_buffer_arguments |= traits.identity.find("PoCL") != std::string::npos;
  traits.local_bytes = std::min<size_t>(traits.local_bytes, 48 << 10);
  return traits;
}

Traits phone_traits(Traits traits, bool has_byte_dots) {
  using enum opencl::ByteDots;
  traits.byte_dots =
      has_byte_dots ? (traits.byte_dots != none ? traits.byte_dots : spelled_out) : none;
  traits.keeps_half_subnormals =
      true;  // Intel's runtime, which can check halves, does not promise it.
  traits.is_gpu = true;
  traits.has_fast_local = traits.has_inline_ptx = traits.is_hopper = traits.has_warpgroups = false;
  traits.shares_buffer_arguments = false;
  traits.compute_units = 4;
  traits.group_size = std::min(traits.group_size, 64);
  traits.local_bytes = std::min<size_t>(traits.local_bytes, 16 << 10);
  return traits;
}

Tensor input_for(const TensorType& type, const KernelCheck& check, Random& random) {
  Tensor tensor = random.tensor(type);
  for (int64_t i = 0; i < type.shape.count() && is_float(type.dtype) && !check.rare.empty(); ++i) {
    if (random.chance(0.02)) {
      set_real(tensor, i, check.rare[random.integer(0, std::ssize(check.rare) - 1)]);
    }
  }
  return tensor;
}

Tensor run_part(const opencl::Part& part, const std::vector<Tensor>& inputs,
                const TensorType& result) {
  const opencl::Device& device = *device_of(test_context());
  const std::vector<uint8_t> poison(std::max(part.device_memory().size, result.byte_size()), 0xff);
  std::vector<std::unique_ptr<opencl::Storage>> held;
  std::vector<DeviceMemory*> operands;
  const auto add_operand = [&](const TensorType& type, const void* elements) {
    held.push_back(std::make_unique<opencl::Storage>(
        test_context(), TensorInfo{"", type.dtype, type.shape, true, {}}));
    held.back()->bind(device.allocate(type.byte_size(), elements));
    operands.push_back(held.back().get());
  };
  for (const Tensor& input : inputs) {
    add_operand(type_of(input), input.data());
  }
  add_operand(result, poison.data());

  opencl::Buffer arena = device.allocate(part.device_memory().size, poison.data());
  const DeviceInvocation on_device{reinterpret_cast<std::byte*>(&arena), operands};
  ThreadPool threads(1);
  part.run({{}, {}, nullptr, threads, &on_device});
  Tensor output(result.dtype, result.shape);
  held.back()->read(output.data());
  return output;
}

/// The numbers of the variants that are to be tried.
std::vector<size_t> variants_for(const opencl::Job& job, const opencl::JobBuilder& builder,
                                 const KernelCheck& check) {
  const auto has_wanted_kernel = [&](const opencl::Variant& variant) {
    return check.kernel.empty() || &job != &builder.jobs.back() ||
           std::ranges::count(variant.launches(job.epilogue), check.kernel,
                              &opencl::Launch::kernel) > 0;
  };
  const bool only_fed =
      check.fed_jobs && std::ranges::any_of(job.variants, &opencl::Variant::is_fed);
  std::vector<size_t> variants;
  for (size_t i = 0; i < job.variants.size(); ++i) {
    const bool has_wanted_name = &job != &builder.jobs.back() ||
                                 job.variants[i].name.find(check.variant) != std::string::npos;
    if ((!only_fed || job.variants[i].is_fed) && has_wanted_name &&
        has_wanted_kernel(job.variants[i])) {
      variants.push_back(i);
    }
  }
  return variants;
}

void check_graph(const Graph& graph, const std::vector<Tensor>& all_inputs, const Tensor& expected,
                 const Traits& traits, bool in_halves, const KernelCheck& check, Random& random) {
  const opencl::Device& device = *device_of(test_context());
  static opencl::Programs& programs = *new opencl::Programs(device);
  WeightCache weights;
  opencl::Target target{device, traits,  programs,
                        {},     weights, in_halves ? Precision::fp16 : Precision::fp32};
  target.has_relays |= check.launches.has_value();
  const std::vector<const Node*> nodes(graph.nodes.begin(), graph.nodes.end());
  for (const Node* node : nodes) {
    ASSERT_EQ(find_objection(*node, target.traits), std::nullopt);
  }
  const std::vector<int> readers = count_readers(graph);
  const Boundary boundary({nodes, readers});
  std::vector<Tensor> inputs;
  for (const Value input : boundary.inputs) {
    inputs.push_back(all_inputs[std::find(graph.inputs.begin(), graph.inputs.end(), input) -
                                graph.inputs.begin()]);
  }

  opencl::JobBuilder builder({nodes, readers}, boundary, target);
  ASSERT_EQ(builder.jobs.size(), check.jobs.value_or(builder.jobs.size()));
  size_t rounds = 1;
  int fed_jobs = 0;
  for (const opencl::Job& job : builder.jobs) {
    const size_t variants = variants_for(job, builder, check).size();
    ASSERT_GT(variants, 0) << "no variant launches " << check.kernel << check.variant;
    rounds = std::max(rounds, check.every_variant && runs_all() ? variants : 1);
    fed_jobs += std::ranges::any_of(job.variants, &opencl::Variant::is_fed) ? 1 : 0;
  }
  if (check.fed_jobs && traits.has_fast_local) {
    ASSERT_EQ(fed_jobs, check.fed_jobs);
  }
  for (size_t round = 0; round < rounds; ++round) {
    std::vector<size_t> choices;
    std::vector<std::string> names;
    for (const opencl::Job& job : builder.jobs) {
      const std::vector<size_t> variants = variants_for(job, builder, check);
      choices.push_back(variants[(rounds > 1 ? round : random.integer(0, 999)) % variants.size()]);
      names.push_back(job.variants[choices.back()].name);
    }
    const opencl::Part part(builder, choices, boundary);
    ASSERT_EQ(part.launch_count(), check.launches.value_or(part.launch_count()));
    ASSERT_TRUE(agree(run_part(part, inputs, type_of(expected)), expected,
                      in_halves ? half_tolerance : check.tolerance))
        << "with " << join(names);
  }
}

void check_seed(unsigned seed, const KernelCheck& check,
                FunctionRef<Value(Graph&, Random&)> build) {
  Random random(seed);
  std::optional<Graph> made;
  // A graph that only hands its input on would test nothing, so another is drawn.
  while (!made || made->outputs[0].producer() == nullptr) {
    const Value output = build(made.emplace(), random);
    made->outputs = {output};
  }
  const Graph& graph = *made;
  const bool for_phone = check.for_phone.value_or(seed % 2 == 1);
  const bool in_halves = check.in_halves.value_or(seed % 4 == 1 || seed % 4 == 2);
  SCOPED_TRACE(format("seed {} for a {} in {}:\n{}", seed, for_phone ? "phone" : "desktop",
                      in_halves ? "fp16" : "fp32", graph));

  std::vector<Tensor> all_inputs;
  for (const Value input : graph.inputs) {
    all_inputs.push_back(input_for(input.type(), check, random));
  }
  const Tensor expected = evaluate(graph, all_inputs)[0];

  // As in the backend, groups shrink until the driver takes them. Later seeds start from there.
  static Traits traits = device_of(test_context())->traits();
  while (true) {
    try {
      Traits phone = phone_traits(traits, check.byte_dots || seed % 4 == 3);
      if (check.change_phone) {
        check.change_phone(phone);
      } else if (seed / 4 % 2 == 1) {
        phone.images = {};
      }
      return check_graph(graph, all_inputs, expected, for_phone ? phone : desktop_traits(traits),
                         in_halves, check, random);
    } catch (const opencl::GroupTooLarge&) {
      traits.group_size /= 2;
      ASSERT_GT(traits.group_size, 0);
    }
  }
}

}  // namespace

const opencl::Context& test_context() {
  // Like the programs, it is never destroyed: Oclgrind is gone by the time that statics are.
  static const opencl::Context* const context = [] {
    const char* choice = std::getenv("ULNA_TEST_DEVICE");
    const auto* made = new opencl::Context(choice != nullptr ? choice : "");
    std::puts(format("The device is {}", device_of(*made)->traits().identity).c_str());
    return made;
  }();
  return *context;
}

const opencl::Context& phone_context() {
  static const opencl::Context* const context = [] {
    const auto* made = new opencl::Context(test_context().handle(), test_context().queue());
    auto& traits = const_cast<Traits&>(device_of(*made)->traits());
    traits = phone_traits(traits, true);
    // Replays can be tested only here, while the tests of kernels have their own images.
    if (!traits.records_images) {
      traits.images = {};
    }
    return made;
  }();
  return *context;
}

bool runs_all() {
  const char* amount = std::getenv("ULNA_TEST_OPENCL");
  return amount != nullptr && std::string_view(amount) == "all";
}

bool has_tensor_cores() { return device_of(test_context())->traits().has_inline_ptx; }

bool has_half_arithmetic() { return device_of(test_context())->traits().has_half_arithmetic; }

bool has_warpgroups() { return device_of(test_context())->traits().has_warpgroups; }

bool has_extension(std::string_view name) {
  std::string all(size_t{1} << 16, '\0');
  opencl::api().clGetDeviceInfo(test_context().device(), CL_DEVICE_EXTENSIONS, all.size(),
                                all.data(), nullptr);
  return all.find(name) != std::string::npos;
}

Value drawn(Graph& graph, Random& random, const TensorType& type, double low, double high) {
  return graph.add_constant(Constant(random.tensor(type, low, high)));
}

Value drawn(Graph& graph, Random& random, const Shape& shape) {
  return graph.add_constant(Constant(random.tensor({DataType::float32, shape})));
}

Value normalized_input(Graph& graph, Random& random, int64_t rows, int64_t depth) {
  const op::Normalize normalize{.axis = 1, .epsilon = 1e-5, .centred = random.chance()};
  return ulna::apply(normalize, {graph.add_input({DataType::float32, {rows, depth}}),
                                 drawn(graph, random, {depth}), drawn(graph, random, {depth})});
}

void check_kernels(const KernelCheck& check, FunctionRef<Value(Graph&, Random&)> build) {
  const unsigned seeds = runs_all() ? check.all : check.quick;
  ASSERT_GT(seeds, 0);
  for (unsigned seed = 0; seed < seeds; ++seed) {
    ASSERT_NO_FATAL_FAILURE(check_seed(seed, check, build));
  }
}

}  // namespace ulna::test
