// The functions of Arm NN's plain types.

#include <armnn/ArmNN.hpp>
#include <atomic>
#include <numeric>

#include "errors.hpp"

namespace armnn {
namespace {

using ulna::compat::raise;

constexpr int silent = static_cast<int>(LogSeverity::Fatal) + 1;
/// Arm NN's logging is the process's, not a runtime's.
std::atomic<int> lowest_printed_severity = silent;

}  // namespace

void ConfigureLogging(bool printToStandardOutput, bool, LogSeverity severity) {
  lowest_printed_severity = printToStandardOutput ? static_cast<int>(severity) : silent;
}

ScopedRecord::~ScopedRecord() {
  constexpr const char* names[] = {"Trace", "Debug", "Info", "Warning", "Error", "Fatal"};
  if (level_ >= lowest_printed_severity) {
    std::cout << names[level_] + (": " + text_.str()) + '\n' << std::flush;
  }
}

PermutationVector::PermutationVector(const ValueType* axes, SizeType count)
    : axes_(axes, axes + count) {
  std::vector<ValueType> in_order(count);
  std::iota(in_order.begin(), in_order.end(), 0);
  if (!std::is_permutation(axes_.begin(), axes_.end(), in_order.begin())) {
    raise<InvalidArgumentException>("a permutation must have each of its {} axes once", count);
  }
}

TensorShape::TensorShape(unsigned int rank, bool areSpecified) : rank_(rank) {
  if (rank == 0 || rank > MaxNumOfTensorDimensions) {
    raise<InvalidArgumentException>("a shape has 1 to {} dimensions, not {}",
                                    MaxNumOfTensorDimensions, rank);
  }
  std::fill_n(is_open_, rank, !areSpecified);
}

TensorShape::TensorShape(Dimensionality dimensionality) : dimensionality_(dimensionality) {
  if (dimensionality == Dimensionality::Scalar) {
    rank_ = sizes_[0] = 1;
  }
}

TensorShape::TensorShape(unsigned int rank, const unsigned int* sizes, const bool* areSpecified)
    : TensorShape(rank) {
  if (sizes == nullptr) {
    throw InvalidArgumentException("the sizes of a shape are null");
  }
  for (unsigned int axis = 0; axis < rank; ++axis) {
    sizes_[axis] = sizes[axis];
    is_open_[axis] = areSpecified != nullptr && !areSpecified[axis];
  }
}

TensorShape::TensorShape(std::initializer_list<unsigned int> sizes)
    : TensorShape(static_cast<unsigned int>(sizes.size()), sizes.begin()) {}

TensorShape::TensorShape(std::initializer_list<unsigned int> sizes,
                         std::initializer_list<bool> areSpecified) {
  if (sizes.size() != areSpecified.size()) {
    throw InvalidArgumentException("a shape needs as many flags as sizes");
  }
  *this = TensorShape(static_cast<unsigned int>(sizes.size()), sizes.begin(), areSpecified.begin());
}

unsigned int TensorShape::checked(unsigned int axis) const {
  if (axis >= rank_) {
    raise<InvalidArgumentException>("a shape of {} dimensions has no axis {}", rank_, axis);
  }
  return axis;
}

unsigned int TensorShape::GetNumElements() const {
  unsigned int count = rank_ > 0 ? 1 : 0;
  for (unsigned int axis = 0; axis < rank_; ++axis) {
    count *= is_open_[axis] ? 1 : sizes_[axis];
  }
  return count;
}

bool TensorShape::AreAllDimensionsSpecified() const {
  return dimensionality_ != Dimensionality::NotSpecified &&
         std::count(is_open_, is_open_ + rank_, true) == 0;
}

void TensorShape::SetDimensionSize(unsigned int axis, unsigned int size) {
  sizes_[checked(axis)] = size;
  is_open_[axis] = false;
}

bool TensorShape::operator==(const TensorShape& other) const {
  return dimensionality_ == other.dimensionality_ && rank_ == other.rank_ &&
         std::ranges::equal(sizes_, other.sizes_) && std::ranges::equal(is_open_, other.is_open_);
}

unsigned int TensorInfo::GetNumBytes() const { return GetNumElements() * GetDataTypeSize(type_); }

bool TensorInfo::IsQuantized() const { return IsQuantizedType(type_); }

bool TensorInfo::IsTypeSpaceMatch(const TensorInfo& other) const {
  return type_ == other.type_ &&
         (!IsQuantized() || (scales_ == other.scales_ && offset_ == other.offset_));
}

bool TensorInfo::operator==(const TensorInfo& other) const {
  return shape_ == other.shape_ && IsTypeSpaceMatch(other) && axis_ == other.axis_ &&
         is_constant_ == other.is_constant_;
}

Status OriginsDescriptor::SetViewOriginCoord(uint32_t view, uint32_t axis, uint32_t value) {
  if (view >= origins_.size() || axis >= rank_) {
    return Status::Failure;
  }
  origins_[view][axis] = value;
  return Status::Success;
}

const char* GetLayerTypeAsCString(LayerType type) {
#define X(name) #name,
  static constexpr const char* names[] = {LIST_OF_LAYER_TYPE};
#undef X
  const auto index = static_cast<size_t>(type);
  return index < std::size(names) ? names[index] : "Unknown";
}

Compute ParseComputeDevice(const char* name) {
  for (const Compute compute : {Compute::CpuRef, Compute::CpuAcc, Compute::GpuAcc}) {
    if (std::string_view(name) == GetComputeDeviceAsCString(compute)) {
      return compute;
    }
  }
  return Compute::Undefined;
}

std::ostream& operator<<(std::ostream& out, Status status) {
  return out << GetStatusAsCString(status);
}

std::ostream& operator<<(std::ostream& out, const TensorShape& shape) {
  out << '[';
  for (unsigned int axis = 0; axis < shape.GetNumDimensions(); ++axis) {
    out << (axis > 0 ? "," : "") << shape[axis];
  }
  return out << ']';
}

}  // namespace armnn
