#pragma once

#include <ostream>
#include <string>
#include <unordered_set>
#include <vector>

namespace armnn {

/// Ulna's `reference`, `cpu` and `opencl`.
enum class Compute { Undefined, CpuRef, CpuAcc, GpuAcc };

constexpr const char* GetComputeDeviceAsCString(Compute compute) {
  constexpr const char* names[] = {"Unknown", "CpuRef", "CpuAcc", "GpuAcc"};
  return names[static_cast<int>(compute)];
}

/// One of those, or the name of a backend for Arm NN or of an Ulna plug-in.
class BackendId {
 public:
  BackendId(Compute compute = Compute::Undefined) : name_(GetComputeDeviceAsCString(compute)) {}
  BackendId(std::string name) : name_(std::move(name)) {}
  BackendId(const char* name) : name_(name) {}

  const std::string& Get() const { return name_; }
  operator std::string() const { return name_; }

  bool IsCpuRef() const { return *this == Compute::CpuRef; }
  bool IsEmpty() const { return name_.empty(); }
  bool IsUndefined() const { return *this == Compute::Undefined; }

  friend bool operator==(const BackendId& a, const BackendId& b) { return a.name_ == b.name_; }
  friend bool operator!=(const BackendId& a, const BackendId& b) { return a.name_ != b.name_; }
  friend bool operator<(const BackendId& a, const BackendId& b) { return a.name_ < b.name_; }

 private:
  std::string name_;
};

}  // namespace armnn

template <>
struct std::hash<armnn::BackendId> {
  size_t operator()(const armnn::BackendId& id) const noexcept { return hash<string>()(id.Get()); }
};

namespace armnn {

using BackendIdVector = std::vector<BackendId>;
using BackendIdSet = std::unordered_set<BackendId>;

inline std::ostream& operator<<(std::ostream& out, const BackendId& id) { return out << id.Get(); }

template <template <class...> class Container, class... Rest>
std::ostream& operator<<(std::ostream& out, const Container<BackendId, Rest...>& ids) {
  out << '[';
  for (const BackendId& id : ids) {
    out << id << ' ';
  }
  return out << ']';
}

}  // namespace armnn
