#pragma once

#include <ulna/opencl.hpp>

#include "backends/opencl/device.hpp"
#include "base/error.hpp"
#include "memory/device_memory.hpp"

namespace ulna::opencl {

std::shared_ptr<Device> device_of(const Context& context);

/// What an `opencl::Tensor` is a handle on.
class Storage final : public DeviceMemory {
 public:
  /// Without `info`, each run that writes it gives it one.
  Storage(const Context& context, const std::optional<TensorInfo>& info);
  ~Storage() override;

  const Context& context() const { return context_; }
  const TensorInfo& info() const { return info_; }
  const Buffer& buffer() const { return buffer_; }
  DeviceQuantization quantization() const { return {scales_.get(), zero_points_.get()}; }

  void allocate();
  void import_memory(cl_mem memory);
  void free();

  Mapping map(cl_command_queue queue, bool blocking);
  void unmap(cl_command_queue queue);
  /// For destructors, which can report no failure.
  void unmap_if_mapped() noexcept;

  /// `unmap` does not wait, so whatever uses the elements asks afterwards whether they arrived.
  void check_last_unmap() const;

  /// For its pool.
  void join(const std::shared_ptr<Pool>& pool);
  void bind(Buffer buffer);
  void require_unmapped(std::string_view action) const;
  [[noreturn]] void refuse(std::string_view action, std::string_view why) const;

  const void* device() const override { return &device_; }
  TensorType type() const override { return {info_.dtype, info_.shape}; }
  std::optional<std::string> obstacle() const override;
  bool overlaps(const DeviceMemory& other) const override;
  void adopt(const TensorInfo& declared, const TensorType& type) override;
  void read(void* host) const override;
  void write(const void* host) override;

 private:
  void set_info(const TensorInfo& info);
  void require_own_memory_allowed(std::string_view action) const;
  void require_own_queue(cl_command_queue queue, std::string_view action) const;

  Context context_;
  const Device& device_;
  TensorInfo info_;
  bool follows_runs_;
  Buffer buffer_;
  Buffer scales_;
  Buffer zero_points_;
  std::optional<Mapping> mapping_;
  /// Null if the elements have come from elsewhere since.
  Handle<cl_event> last_unmap_;
  std::weak_ptr<Pool> pool_;
};

/// What an `opencl::MemoryGroup` is a handle on.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  explicit Pool(Context context) : context_(std::move(context)) {}

  void begin_lifetime(const std::shared_ptr<Storage>& tensor);
  void end_lifetime(const Storage& tensor);
  void acquire();
  void release();
  size_t bytes() const;

 private:
  struct Member {
    std::shared_ptr<Storage> tensor;
    int begin;
    std::optional<int> end{};
  };
  struct Layout {
    std::vector<size_t> offsets;
    size_t bytes;
  };

  Layout layout() const;

  Context context_;
  std::vector<Member> members_;
  /// Counts the beginnings and ends of lifetimes.
  int clock_ = 0;
  Buffer memory_;
};

}  // namespace ulna::opencl
