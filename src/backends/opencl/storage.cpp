#include "backends/opencl/storage.hpp"

#include <algorithm>
#include <utility>

#include "backends/opencl/commands.hpp"

namespace ulna::opencl {
namespace {

/// Kernels load up to 16 bytes at once.
constexpr size_t vector_alignment = 16;

constexpr std::string_view unmapping = "unmap a tensor";

template <class T>
T memory_info(cl_mem memory, cl_mem_info what) {
  return ULNA_CL_INFO(T, clGetMemObjectInfo, memory, what);
}

/// The bytes that a buffer has of the one that it was cut from, or else of itself.
struct Stretch {
  explicit Stretch(const Buffer& buffer)
      : root(memory_info<cl_mem>(buffer.get(), CL_MEM_ASSOCIATED_MEMOBJECT)),
        begin(memory_info<size_t>(buffer.get(), CL_MEM_OFFSET)),
        end(begin + buffer.size) {
    root = root != nullptr ? root : buffer.get();
  }

  cl_mem root;
  size_t begin;
  size_t end;
};

}  // namespace

Storage::Storage(const Context& context, const std::optional<TensorInfo>& info)
    : context_(context), device_(*device_of(context)), follows_runs_(!info) {
  if (info) {
    set_info(*info);
  } else {
    info_.has_rank = false;
  }
}

Storage::~Storage() { unmap_if_mapped(); }

void Storage::refuse(std::string_view action, std::string_view why) const {
  fail(ErrorKind::invalid_input, "cannot {} the tensor '{}': {}", action, info_.name, why);
}

void Storage::set_info(const TensorInfo& info) {
  const auto is_open = [](int64_t dim) { return dim < 0; };
  if (!info.has_rank || std::any_of(info.shape.begin(), info.shape.end(), is_open)) {
    fail(ErrorKind::invalid_input, "the device tensor '{}' needs a shape with no open dimension",
         info.name);
  }
  static_cast<void>(TensorType{info.dtype, info.shape}.byte_size());  // Throws if it overflows.
  scales_ = zero_points_ = {};
  if (info.quantization && !info.quantization->scales.empty()) {
    const std::vector<float>& scales = info.quantization->scales;
    std::vector<int32_t> zeros = info.quantization->zero_points;
    zeros.resize(scales.size(), zeros.size() == 1 ? zeros[0] : 0);
    scales_ = device_.allocate(scales.size() * sizeof(float), scales.data());
    zero_points_ = device_.allocate(zeros.size() * sizeof(int32_t), zeros.data());
  }
  info_ = info;
}

void Storage::require_unmapped(std::string_view action) const {
  if (mapping_) {
    refuse(action, "it is mapped");
  }
}

void Storage::require_own_memory_allowed(std::string_view action) const {
  if (follows_runs_) {
    refuse(action, "it has no shape of its own, and gets its memory from a run");
  }
  if (!pool_.expired()) {
    refuse(action, "it belongs to a memory group");
  }
  if (buffer_.memory) {
    refuse(action, "it has memory already");
  }
}

void Storage::require_own_queue(cl_command_queue queue, std::string_view action) const {
  if (queue == nullptr || ULNA_CL_INFO(cl_context, clGetCommandQueueInfo, queue,
                                       CL_QUEUE_CONTEXT) != device_.context()) {
    refuse(action, "the queue is not of its context");
  }
}

void Storage::allocate() {
  if (const std::shared_ptr<Pool> pool = pool_.lock()) {
    return pool->end_lifetime(*this);
  }
  require_own_memory_allowed("allocate");
  buffer_ = device_.allocate(type().byte_size());
}

void Storage::import_memory(cl_mem memory) {
  constexpr std::string_view action = "import memory for";
  require_own_memory_allowed(action);
  if (memory == nullptr ||
      memory_info<cl_mem_object_type>(memory, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER) {
    refuse(action, "that is not a buffer");
  }
  if (memory_info<cl_context>(memory, CL_MEM_CONTEXT) != device_.context()) {
    refuse(action, "the buffer is of another context");
  }
  if ((memory_info<cl_mem_flags>(memory, CL_MEM_FLAGS) & CL_MEM_WRITE_ONLY) != 0) {
    refuse(action, "the buffer is write-only, and later layers may read a result");
  }
  const size_t needed = type().byte_size();
  if (const auto size = memory_info<size_t>(memory, CL_MEM_SIZE); size < needed) {
    refuse(action, format("the buffer has {} bytes, and {} needs {}", size, type(), needed));
  }
  if (memory_info<uintptr_t>(memory, CL_MEM_HOST_PTR) % vector_alignment != 0) {
    refuse(action, format("the buffer's host memory is not aligned to {} bytes", vector_alignment));
  }
  ULNA_CL(clRetainMemObject, memory);
  buffer_ = {own(memory), needed};
}

void Storage::free() {
  require_unmapped("free");
  if (!pool_.expired()) {
    refuse("free", "it belongs to a memory group");
  }
  bind({});
}

void Storage::bind(Buffer buffer) {
  buffer_ = std::move(buffer);
  last_unmap_ = nullptr;
}

void Storage::join(const std::shared_ptr<Pool>& pool) {
  require_own_memory_allowed("manage");
  pool_ = pool;
}

Mapping Storage::map(cl_command_queue queue, bool blocking) {
  require_unmapped("map");
  if (!buffer_.memory) {
    refuse("map", "it has no memory");
  }
  require_own_queue(queue, "map");
  if (queue != device_.queue()) {
    ULNA_CL(clFinish, device_.queue());  // An earlier unmap may still be on its way.
  }
  // A failed unmap is reported once, so that the tensor can be filled again. If this map may not
  // block, an unmap that is still on its way goes on its wait list, and fails it in turn.
  const Handle<cl_event> unmapped = std::exchange(last_unmap_, nullptr);
  cl_event earlier = unmapped.get();
  if (earlier != nullptr && (blocking || has_ended(earlier))) {
    await(std::exchange(earlier, nullptr), unmapping);
  }
  cl_event event = nullptr;
  void* data =
      checked_result(api().clEnqueueMapBuffer, "clEnqueueMapBuffer", queue, buffer_.get(), blocking,
                     CL_MAP_READ | CL_MAP_WRITE, 0, std::max<size_t>(buffer_.size, 1),
                     earlier != nullptr ? 1 : 0, earlier != nullptr ? &earlier : nullptr, &event);
  Mapping mapping(data, own(event));
  if (blocking) {
    mapping.wait();
  }
  mapping_ = mapping;
  ULNA_CL(clFlush, queue);
  return mapping;
}

void Storage::unmap(cl_command_queue queue) {
  if (!mapping_) {
    refuse("unmap", "it is not mapped");
  }
  require_own_queue(queue, "unmap");
  cl_event mapped = mapping_->event();
  cl_event unmapped = nullptr;
  ULNA_CL(clEnqueueUnmapMemObject, queue, buffer_.get(), mapping_->data_, 1, &mapped, &unmapped);
  last_unmap_ = own(unmapped);
  mapping_.reset();
  if (queue != device_.queue()) {
    check_last_unmap();
  }
}

void Storage::check_last_unmap() const {
  if (last_unmap_) {
    await(last_unmap_.get(), unmapping);
  }
}

void Storage::unmap_if_mapped() noexcept {
  try {
    if (mapping_) {
      unmap(device_.queue());
    }
  } catch (const std::exception&) {
    // The tensor still counts as mapped, so its next use is refused.
  }
}

std::optional<std::string> Storage::obstacle() const {
  if (mapping_) {
    return "is mapped; unmap it first";
  }
  if (!buffer_.memory) {
    return pool_.expired() ? "has no memory; allocate or import some"
                           : "has no memory; acquire its group";
  }
  return std::nullopt;
}

bool Storage::overlaps(const DeviceMemory& other) const {
  const auto* storage = dynamic_cast<const Storage*>(&other);
  if (storage == nullptr || !buffer_.memory || !storage->buffer_.memory) {
    return storage == this;
  }
  const Stretch a(buffer_);
  const Stretch b(storage->buffer_);
  return a.root == b.root && std::max(a.begin, b.begin) < std::min(a.end, b.end);
}

void Storage::adopt(const TensorInfo& declared, const TensorType& result) {
  if (buffer_.memory &&
      (memory_info<cl_mem_flags>(buffer_.get(), CL_MEM_FLAGS) & CL_MEM_READ_ONLY) != 0) {
    refuse("write to", "its buffer is read-only");
  }
  last_unmap_ = nullptr;
  if (!follows_runs_ || mapping_ ||
      (buffer_.memory && type() == result && info_.name == declared.name)) {
    return;
  }
  buffer_ = {};
  set_info({declared.name, result.dtype, result.shape, true, declared.quantization});
  buffer_ = device_.allocate(result.byte_size());
}

void Storage::read(void* host) const {
  Commands commands(device_);
  commands.read(buffer_, 0, buffer_.size, host, true);
  commands.finish();
  check_last_unmap();
}

void Storage::write(const void* host) {
  last_unmap_ = nullptr;
  Commands commands(device_);
  commands.write(buffer_, 0, buffer_.size, host);
  commands.finish();
}

}  // namespace ulna::opencl
