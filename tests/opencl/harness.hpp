#pragma once

#include <functional>

#include <ulna/opencl.hpp>

#include "backends/opencl/device.hpp"
#include "helpers/testing.hpp"

// ULNA_TEST_OPENCL says how much runs: unset for a few cases of each kind, "all" for many cases and
// every variant of each kernel. ULNA_TEST_DEVICE picks the device.

namespace ulna::test {

const opencl::Context& test_context();

/// The same device, which plans as for a phone.
const opencl::Context& phone_context();

bool runs_all();

/// Whether the device can run the kernels that are inline PTX.
bool has_tensor_cores();
bool has_warpgroups();
bool has_half_arithmetic();

/// As the driver itself says.
bool has_extension(std::string_view name);

/// Constants with random elements. Without a type, they are floats from -1 to 1.
Value drawn(Graph& graph, Random& random, const TensorType& type, double low, double high);
Value drawn(Graph& graph, Random& random, const Shape& shape);

/// A normalisation of a new input [rows, depth], which in fp16 is stored as halves.
Value normalized_input(Graph& graph, Random& random, int64_t rows, int64_t depth);

struct KernelCheck {
  /// The number of seeds, as a rule and with "all".
  unsigned quick = 1;
  unsigned all = 12;
  /// Whether to try each variant that the tuner could choose. Otherwise the seed picks one.
  bool every_variant = false;
  /// If set, that many jobs can do the job before them too on a desktop GPU, and they all do.
  std::optional<int> fed_jobs{};
  /// If set, the number of jobs.
  std::optional<size_t> jobs{};
  /// If set, the number of launches, with relays on any device.
  std::optional<size_t> launches{};
  /// If set, the last job runs only in variants that launch this kernel, and must have one.
  std::string_view kernel{};
  /// The same for a part of the variants' names.
  std::string_view variant{};
  /// If set, they hold for all seeds.
  std::optional<bool> for_phone{};
  std::optional<bool> in_halves{};
  /// Whether every phone has dot products of bytes. Otherwise every second one has.
  bool byte_dots = false;
  /// Changes what a phone has.
  std::function<void(opencl::Traits&)> change_phone{};
  double tolerance = 1e-5;
  /// Elements that float inputs have here and there.
  std::vector<double> rare{};
};

/// Runs seeded graphs wholly on the device, and compares them with the plain evaluation: integers
/// exactly, floats by relative L2 error. `build` adds the inputs and nodes, and gives the output.
///
/// The seeds take turns at planning for a desktop GPU and for a small phone GPU, in fp32 and fp16.
/// Inputs and outputs have buffers of their exact size, and all memory starts as NaNs.
void check_kernels(const KernelCheck& check, FunctionRef<Value(Graph&, Random&)> build);

}  // namespace ulna::test
