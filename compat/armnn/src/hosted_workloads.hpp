#pragma once

#include <armnn/backends/WorkloadFactory.hpp>

#include "layer.hpp"

namespace ulna::compat {

/// The queue descriptor of the layer's type, with all but its handles.
std::unique_ptr<armnn::QueueDescriptor> queue_descriptor_of(const Layer& layer);

armnn::WorkloadInfo workload_info_of(const Layer& layer);

/// Between two handles of this tensor, each with its own strides.
void copy_elements(const armnn::TensorInfo& info, const armnn::ITensorHandle& from,
                   armnn::ITensorHandle& to);

}  // namespace ulna::compat
