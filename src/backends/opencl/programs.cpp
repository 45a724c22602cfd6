#include "backends/opencl/programs.hpp"

#include <algorithm>
#include <atomic>

#include "backends/opencl/hopper.hpp"
#include "base/thread_pool.hpp"
#include "platform/host.hpp"
#include "platform/threads.hpp"

namespace ulna::opencl {
namespace {

constexpr size_t longest_log = 1000;

/// NVIDIA's driver compiles one program at a time, but assembles another meanwhile. With many
/// threads, all would wait for the one stage, and then for the other.
constexpr int most_compilers = 4;

/// Only Khronos's dot products need a later language; see kernels/gemm_run_bytes.cl.
const char* build_options_for(std::string_view source) {
  const bool needs_3 = source.find("#define KHRONOS_DOTS 1") != std::string_view::npos;
  return needs_3 ? "-cl-std=CL3.0 -w" : "-cl-std=CL1.2 -w";
}

}  // namespace

std::vector<Built> Programs::build(std::span<const Launch> launches, const Traits& traits,
                                   const DiskCache& cache) {
  struct Missing {
    Hash key;
    std::string source;
    Built built{};
  };
  const std::lock_guard lock(mutex_);
  std::vector<Hash> keys;
  std::vector<Missing> missing;
  for (const Launch& launch : launches) {
    std::string source = launch.source(traits);
    const Hash key =
        keys.emplace_back(Hash().add(traits.identity).add(build_options_for(source)).add(source));
    const auto is_same = [&](const Missing& other) { return other.key == key; };
    if (!built_.contains(key) && std::none_of(missing.begin(), missing.end(), is_same)) {
      missing.push_back({key, std::move(source)});
    }
  }
  if (!missing.empty()) {
    // The session's threads are for running, and it may have asked for just one.
    const int allowed =
        traits.compiles_in_parallel ? std::min(usable_threads(), most_compilers) : 1;
    // Those that are built twice go first, so that their second builds overlap with others' first.
    std::partition(missing.begin(), missing.end(),
                   [](const Missing& item) { return is_for_hopper(item.source); });
    std::atomic<size_t> next = 0;
    ThreadPool compilers(std::min(allowed, static_cast<int>(missing.size())));
    compilers.run(std::ssize(missing), [&](int64_t, int) {
      prepare_to_throw();
      Missing& item = missing[next++];
      item.built = load_or_compile(item.source, item.key, cache);
    });
  }
  for (Missing& item : missing) {
    built_[item.key] = std::move(item.built);
  }
  std::vector<Built> programs;
  programs.reserve(keys.size());
  for (const Hash& key : keys) {
    if (const Handle<cl_program>& program = programs.emplace_back(built_[key]).program) {
      cache.offer(key, [this, program] { return binary_of(program.get()); });
    }
    programs.back().shares_buffers = launches[programs.size() - 1].shares_buffers(traits);
  }
  // A failure may have been for want of memory, so the next plan tries again.
  std::erase_if(built_, [](const auto& entry) { return !entry.second.program; });
  return programs;
}

Built Programs::load_or_compile(const std::string& source, const Hash& key,
                                const DiskCache& cache) const {
  const char* options = build_options_for(source);
  Built built;
  try {
    if (const std::optional<std::string> binary = cache.read_program(key)) {
      built.program = load(*binary, options);
    }
    if (!built.program) {
      built.program = compile(source, options);
      if (is_for_hopper(source)) {
        built.program = from_binary(retarget_to_hopper(binary_of(built.program.get())), options);
      }
      if (cache.is_on()) {
        cache.write(key, binary_of(built.program.get()));
      }
    }
  } catch (const std::exception& error) {
    built.failure = error.what();
  }
  return built;
}

/// Null if the driver will not have it.
Handle<cl_program> Programs::load(const std::string& binary, const char* options) const {
  try {
    return from_binary(binary, options);
  } catch (const Error&) {
    return nullptr;
  }
}

Handle<cl_program> Programs::from_binary(const std::string& binary, const char* options) const {
  cl_device_id id = device_.id();
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  return finish_building(
      ULNA_CL_CREATE(clCreateProgramWithBinary, device_.context(), 1, &id, &size, &bytes, nullptr),
      options);
}

Handle<cl_program> Programs::compile(const std::string& source, const char* options) const {
  const char* text = source.c_str();
  return finish_building(
      ULNA_CL_CREATE(clCreateProgramWithSource, device_.context(), 1, &text, nullptr), options);
}

Handle<cl_program> Programs::finish_building(Handle<cl_program> program,
                                             const char* options) const {
  cl_device_id id = device_.id();
  const cl_int status = api().clBuildProgram(program.get(), 1, &id, options, nullptr, nullptr);
  if (status != CL_SUCCESS) {
    size_t size = 0;
    ULNA_CL(clGetProgramBuildInfo, program.get(), id, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    std::vector<char> log(size + 1);
    ULNA_CL(clGetProgramBuildInfo, program.get(), id, CL_PROGRAM_BUILD_LOG, size, log.data(),
            nullptr);
    fail(ErrorKind::device, "a kernel does not build (error {}): {}", status,
         std::string_view(log.data()).substr(0, longest_log));
  }
  return program;
}

/// A program has a slot for each device of its context, and only ours is filled.
std::string Programs::binary_of(cl_program program) const {
  const auto count = ULNA_CL_INFO(cl_uint, clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES);
  std::vector<size_t> sizes(count);
  ULNA_CL(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, count * sizeof(size_t), sizes.data(),
          nullptr);
  const auto own_size = std::max_element(sizes.begin(), sizes.end());
  std::string binary(*own_size, '\0');
  std::vector<char*> targets(count);
  targets[own_size - sizes.begin()] = binary.data();
  ULNA_CL(clGetProgramInfo, program, CL_PROGRAM_BINARIES, count * sizeof(char*), targets.data(),
          nullptr);
  return binary;
}

}  // namespace ulna::opencl
