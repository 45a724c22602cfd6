#pragma once

#include <mutex>
#include <unordered_map>

#include "backends/opencl/disk_cache.hpp"
#include "backends/opencl/launch.hpp"

namespace ulna::opencl {

/// A built program, or the reason why there is none.
struct Built {
  Handle<cl_program> program;
  std::string failure;
  /// See `Launch::shares_buffers`.
  bool shares_buffers = false;
};

/// The programs of one device, each built once. It is safe from many threads.
class Programs {
 public:
  explicit Programs(const Device& device) : device_(device) {}

  /// One for each launch. What neither memory nor the disk has is compiled.
  std::vector<Built> build(std::span<const Launch> launches, const Traits& traits,
                           const DiskCache& cache);

 private:
  Built load_or_compile(const std::string& source, const Hash& key, const DiskCache& cache) const;
  Handle<cl_program> load(const std::string& binary, const char* options) const;
  Handle<cl_program> from_binary(const std::string& binary, const char* options) const;
  Handle<cl_program> compile(const std::string& source, const char* options) const;
  Handle<cl_program> finish_building(Handle<cl_program> program, const char* options) const;
  std::string binary_of(cl_program program) const;

  const Device& device_;
  std::mutex mutex_;
  std::unordered_map<Hash, Built, Hash::Bucket> built_;
};

}  // namespace ulna::opencl
