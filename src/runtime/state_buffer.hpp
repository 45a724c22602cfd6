#pragma once

#include <memory>

#include "backends/common/backend.hpp"
#include "runtime/registers.hpp"

namespace ulna {

class ResidentMemory;

/// Room for one value of a state, in host memory or on a device. Where a function takes a `keeper`,
/// that is the backend whose device it is to be on, or null for the host.
class StateBuffer {
 public:
  StateBuffer() = default;
  explicit StateBuffer(const Tensor& tensor) : type_(type_of(tensor)), host_(tensor) {}
  /// Its elements are not set.
  StateBuffer(const TensorType& type, const Backend* keeper);

  bool is(const TensorType& type, const Backend* keeper) const;
  int64_t bytes() const;

  /// On a device, its address only stands for it.
  Destination place() const;

  /// A buffer of another shape or place, of which only the part that is `used` is set.
  StateBuffer moved(const Shape& room, const Shape& used, const Backend* keeper) const;
  Tensor copy(const Shape& used) const { return moved(used, used, nullptr).host_; }

 private:
  TensorType type_;
  Tensor host_;
  std::shared_ptr<ResidentMemory> resident_;
};

}  // namespace ulna
