#pragma once

#include <vector>

#include "backends/opencl/command_buffer.hpp"

namespace ulna::opencl {

/// Whether a command has either completed or failed.
bool has_ended(cl_event event);

/// Waits for a command, and throws an Error of the kind `device` if it has failed. `action` ends
/// the sentence "the device failed to ...".
void await(cl_event event, std::string_view action);

/// Commands for one in-order queue, which succeed or fail together.
///
/// clFinish only waits. OpenCL reports a command's failure in the command's own event, and the next
/// one may run all the same, as it does on Mesa. So each command has an event, and all are checked.
class Commands {
 public:
  explicit Commands(const Device& device) : Commands(device, device.queue()) {}
  Commands(const Device& device, cl_command_queue queue);
  Commands(const Commands&) = delete;
  /// Waits for what `finish` has not, since that may still use the host's memory.
  ~Commands();

  /// Gives the kernel's event, which lives as long as this does. Only if the kernel `is_timed` is
  /// there sure to be one.
  cl_event launch(cl_kernel kernel, size_t items, size_t group_size, bool is_timed);
  /// False if nothing is enqueued; see `CommandBuffer::enqueue`.
  bool replay(const CommandBuffer& launches);
  void fill_with_zeros(const Buffer& buffer);

  /// The host's memory is in use until `finish`, or for a read that waits, until it returns.
  void read(const Buffer& buffer, size_t offset, size_t bytes, void* to, bool waits = false);
  void write(const Buffer& buffer, size_t offset, size_t bytes, const void* from);

  /// Takes both buffers as so many lines of equal length, and copies the first bytes of each.
  void copy_lines(const Buffer& from, const Buffer& to, size_t lines, size_t bytes);

  void flush() const;

  /// Waits for the commands so far, and throws if any has failed.
  void finish();

 private:
  struct Watched {
    const char* action;
    cl_event event = nullptr;
  };

  /// Where the next command is to leave its event.
  cl_event* watch(const char* action);

  cl_command_queue queue_;
  bool watches_kernels_;
  bool is_finished_ = true;
  std::vector<Watched> watched_;
};

}  // namespace ulna::opencl
