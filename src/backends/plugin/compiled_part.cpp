#include "backends/plugin/compiled_part.hpp"

#include <bit>
#include <set>

#include "backends/plugin/view.hpp"
#include "base/error.hpp"

namespace ulna::plugin {
namespace {

/// These keep the planner's sums from overflowing.
constexpr size_t largest_size = size_t{1} << 40;
constexpr size_t largest_alignment = size_t{1} << 30;

}  // namespace

CompiledPart::CompiledPart(std::shared_ptr<const Library> library, const Subgraph& part,
                           const Boundary& boundary)
    : library_(std::move(library)) {
  const View view(part, boundary);
  UlnaCompiled compiled{};
  check(library_->functions().compile(library_->state(), view.get(), &compiled));
  object_ = {compiled.object, [destroy = compiled.destroy](void* object) {
               if (destroy != nullptr) {
                 destroy(object);
               }
             }};
  std::set<int32_t> slots;
  for (const UlnaMemoryInfo& info : std::span(compiled.memory, compiled.memory_count)) {
    if (!slots.insert(info.output_slot).second) {
      fail(ErrorKind::device, "it states the memory of slot {} twice", info.output_slot);
    }
    add_need(info, boundary.outputs);
  }
}

void CompiledPart::add_need(const UlnaMemoryInfo& info, const Values& outputs) {
  size_t alignment = info.alignment != 0 ? info.alignment : default_alignment;
  if (!std::has_single_bit(alignment) || alignment > largest_alignment ||
      info.size > largest_size) {
    fail(ErrorKind::device, "it asks for {} bytes at an alignment of {}", info.size, alignment);
  }
  if (info.output_slot < ULNA_SLOT_DEVICE || info.output_slot >= std::ssize(outputs)) {
    fail(ErrorKind::device, "it asks for memory for output {}, of {}", info.output_slot,
         outputs.size());
  }
  if (info.output_slot == ULNA_SLOT_DEVICE) {
    if (library_->functions().acquire == nullptr) {
      fail(ErrorKind::device, "it asks for memory of its own, but has no function acquire");
    }
    device_need_ = {info.size, alignment, info.size};
    return;
  }
  if (info.output_slot >= 0 && alignment > size_of(outputs[info.output_slot].dtype())) {
    // Up to the default, the planner may use the caller's tensor, which is aligned only for its
    // type.
    alignment = std::max(alignment, 2 * default_alignment);
  }
  static_assert(ULNA_SLOT_SCRATCH == MemoryInfo::scratch);
  needs_.push_back({info.output_slot, info.size, alignment});
}

void CompiledPart::run(const Invocation& call) const {
  const UlnaRun memory{call.inputs.data(), call.outputs.data(), call.scratch,
                       device_need_.size > 0 ? call.device->arena : nullptr};
  check(library_->functions().run(library_->state(), object_.get(), &memory));
}

}  // namespace ulna::plugin
