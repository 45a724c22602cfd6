#include "backends/opencl/commands.hpp"

#include "base/error.hpp"

namespace ulna::opencl {
namespace {

/// CL_COMPLETE, or above it while the command is on its way, or else an error.
cl_int status_of(cl_event event) {
  return ULNA_CL_INFO(cl_int, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

}  // namespace

bool has_ended(cl_event event) { return status_of(event) <= CL_COMPLETE; }

void await(cl_event event, std::string_view action) {
  cl_int status = status_of(event);
  if (status > CL_COMPLETE) {
    const cl_int waited = api().clWaitForEvents(1, &event);
    status = status_of(event);
    status = status < CL_COMPLETE ? status : waited;
  }
  if (status != CL_COMPLETE) {
    fail(ErrorKind::device, "the device failed to {}, with {}", action, describe_error(status));
  }
}

Commands::Commands(const Device& device, cl_command_queue queue)
    : queue_(queue), watches_kernels_(!device.traits().finish_reports_failures) {}

Commands::~Commands() {
  if (!is_finished_) {
    api().clFinish(queue_);  // The error that has led here is the one to report.
  }
  for (const Watched& command : watched_) {
    if (command.event != nullptr) {
      api().clReleaseEvent(command.event);
    }
  }
}

cl_event* Commands::watch(const char* action) {
  is_finished_ = false;
  watched_.push_back({action});
  return &watched_.back().event;
}

cl_event Commands::launch(cl_kernel kernel, size_t items, size_t group_size, bool is_timed) {
  is_finished_ = false;
  cl_event* event = watches_kernels_ || is_timed ? watch("run a kernel") : nullptr;
  ULNA_CL(clEnqueueNDRangeKernel, queue_, kernel, 1, nullptr, &items, &group_size, 0, nullptr,
          event);
  return event != nullptr ? *event : nullptr;
}

bool Commands::replay(const CommandBuffer& launches) {
  const bool is_enqueued = launches.enqueue(watch("run a kernel"));
  if (!is_enqueued) {
    watched_.pop_back();
  }
  return is_enqueued;
}

void Commands::fill_with_zeros(const Buffer& buffer) {
  const cl_uchar zero = 0;
  ULNA_CL(clEnqueueFillBuffer, queue_, buffer.get(), &zero, 1, 0, buffer.size, 0, nullptr,
          watch("clear a buffer"));
}

void Commands::read(const Buffer& buffer, size_t offset, size_t bytes, void* to, bool waits) {
  if (bytes > 0) {
    ULNA_CL(clEnqueueReadBuffer, queue_, buffer.get(), waits, offset, bytes, to, 0, nullptr,
            watch("copy a tensor to the host"));
  }
}

void Commands::write(const Buffer& buffer, size_t offset, size_t bytes, const void* from) {
  if (bytes > 0) {
    ULNA_CL(clEnqueueWriteBuffer, queue_, buffer.get(), CL_FALSE, offset, bytes, from, 0, nullptr,
            watch("copy a tensor from the host"));
  }
}

void Commands::copy_lines(const Buffer& from, const Buffer& to, size_t lines, size_t bytes) {
  const size_t origin[] = {0, 0, 0};
  const size_t region[] = {bytes, lines, 1};
  ULNA_CL(clEnqueueCopyBufferRect, queue_, from.get(), to.get(), origin, origin, region,
          from.size / lines, 0, to.size / lines, 0, 0, nullptr, watch("copy a tensor"));
}

void Commands::flush() const { ULNA_CL(clFlush, queue_); }

void Commands::finish() {
  ULNA_CL(clFinish, queue_);
  is_finished_ = true;
  for (const auto& [action, event] : watched_) {
    await(event, action);
  }
}

}  // namespace ulna::opencl
