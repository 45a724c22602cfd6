#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <armnn/Tensor.hpp>

namespace armnn {

struct WorkloadInfo {
  std::vector<TensorInfo> m_InputTensorInfos;
  std::vector<TensorInfo> m_OutputTensorInfos;
  std::string m_Name;
};

/// What a workload needs of one of its outputs. Ulna plans such a tensor in its own arena, and has
/// the handle import it for each run. What lies past the elements is the workload's to work in.
struct MemoryInfo {
  unsigned int m_OutputSlotIndex;
  size_t m_Size = 0;
  /// A power of two.
  size_t m_Alignment = 64;
};

struct MemoryRequirements {
  Optional<std::vector<MemoryInfo>> m_IntraLayerTensors;
};

}  // namespace armnn
