#pragma once

#include <vector>

#include <armnn/backends/Workload.hpp>

namespace armnn {

/// Copies each input to its output by mapping both. Their strides may differ.
class CopyMemGenericWorkload : public BaseWorkload<MemCopyQueueDescriptor> {
 public:
  CopyMemGenericWorkload(const MemCopyQueueDescriptor& descriptor, const WorkloadInfo& info);

  void Execute() const override;

 private:
  std::vector<TensorInfo> infos_;
};

}  // namespace armnn
