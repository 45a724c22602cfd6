#include "backends/opencl/commands.hpp"
#include "backends/opencl/storage.hpp"

// The public handles.

namespace ulna::opencl {

Context::Context(std::string_view device) : device_(std::make_shared<Device>(device)) {}

Context::Context(cl_context context, cl_command_queue queue)
    : device_(std::make_shared<Device>(context, queue)) {}

cl_context Context::handle() const { return device_->context(); }
cl_command_queue Context::queue() const { return device_->queue(); }
cl_device_id Context::device() const { return device_->id(); }

std::shared_ptr<Device> device_of(const Context& context) { return context.device_; }

void TensorAllocator::allocate() { storage_->allocate(); }
void TensorAllocator::import_memory(cl_mem buffer) { storage_->import_memory(buffer); }
void TensorAllocator::free() { storage_->free(); }

void* Mapping::wait() const {
  await(event(), "map a tensor");
  return data_;
}

Tensor::Tensor(const Context& context, const TensorInfo& info)
    : DeviceTensor(std::make_shared<Storage>(context, info)) {}

Tensor::Tensor(const Context& context)
    : DeviceTensor(std::make_shared<Storage>(context, std::nullopt)) {}

std::shared_ptr<Storage> Tensor::storage() const {
  return std::static_pointer_cast<Storage>(memory_);
}

const TensorInfo& Tensor::info() const { return storage()->info(); }
const Context& Tensor::context() const { return storage()->context(); }
TensorAllocator Tensor::allocator() { return TensorAllocator(storage()); }
cl_mem Tensor::buffer() const { return storage()->buffer().get(); }
DeviceQuantization Tensor::quantization() const { return storage()->quantization(); }

Mapping Tensor::map(bool blocking) { return map(context().queue(), blocking); }
Mapping Tensor::map(cl_command_queue queue, bool blocking) {
  return storage()->map(queue, blocking);
}
void Tensor::unmap() { unmap(context().queue()); }
void Tensor::unmap(cl_command_queue queue) { storage()->unmap(queue); }

ScopedMapping::ScopedMapping(Tensor& tensor)
    : storage_(tensor.storage()),
      view_(tensor.info().dtype, tensor.info().shape, tensor.map().wait()) {}

ScopedMapping::~ScopedMapping() { storage_->unmap_if_mapped(); }

}  // namespace ulna::opencl
