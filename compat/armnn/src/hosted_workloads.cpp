#include "hosted_workloads.hpp"

#include <armnn/backends/MemCopyWorkload.hpp>
#include <cstring>

namespace ulna::compat {
namespace {

using armnn::InvalidArgumentException;

/// `members` take the layer's constants, in order.
template <class Queue, class... Members>
std::unique_ptr<Queue> make_queue(const Layer& layer, Members... members) {
  auto queue = std::make_unique<Queue>();
  if constexpr (requires { queue->m_Parameters; }) {
    queue->m_Parameters = static_cast<const decltype(queue->m_Parameters)&>(layer.GetParameters());
  }
  [[maybe_unused]] size_t next = 0;
  (((*queue).*members = layer.constants[next++].get()), ...);
  return queue;
}

template <class Queue>
std::unique_ptr<Queue> make_queue_with_views(const Layer& layer) {
  auto queue = make_queue<Queue>(layer);
  for (uint32_t view = 0; view < queue->m_Parameters.GetNumViews(); ++view) {
    const uint32_t* origin = queue->m_Parameters.GetViewOrigin(view);
    queue->m_ViewOrigins.push_back({{origin, origin + queue->m_Parameters.GetNumDimensions()}});
  }
  return queue;
}

void check_handles(const std::vector<armnn::ITensorHandle*>& handles,
                   const std::vector<armnn::TensorInfo>& infos, const char* side) {
  if (handles.size() != infos.size()) {
    raise<InvalidArgumentException>("a workload has {} handles for {} {}s", handles.size(),
                                    infos.size(), side);
  }
  for (size_t i = 0; i < handles.size(); ++i) {
    if (handles[i] == nullptr ||
        handles[i]->GetShape().GetNumElements() != infos[i].GetNumElements()) {
      raise<InvalidArgumentException>("{} {} of a workload has no handle of its size", side, i);
    }
  }
}

}  // namespace

std::unique_ptr<armnn::QueueDescriptor> queue_descriptor_of(const Layer& layer) {
  using armnn::LayerType;
  using Batch = armnn::BatchNormalizationQueueDescriptor;
  using Detection = armnn::DetectionPostProcessQueueDescriptor;
  using Fixed = armnn::ConstantQueueDescriptor;
  using Transposed = armnn::TransposeConvolution2dQueueDescriptor;
  switch (layer.GetType()) {
#define ULNA_CASE(Name) \
  case LayerType::Name: \
    return make_queue<armnn::Name##QueueDescriptor>(layer);
    ULNA_ARMNN_PLAIN_QUEUES(ULNA_CASE)
    ULNA_ARMNN_DESCRIBED_QUEUES(ULNA_CASE)
#undef ULNA_CASE
    case LayerType::BatchNormalization:
      return make_queue<Batch>(layer, &Batch::m_Mean, &Batch::m_Variance, &Batch::m_Beta,
                               &Batch::m_Gamma);
    case LayerType::Constant:
      return make_queue<Fixed>(layer, &Fixed::m_LayerOutput);
    case LayerType::DetectionPostProcess:
      return make_queue<Detection>(layer, &Detection::m_Anchors);
    case LayerType::TransposeConvolution2d:
      return make_queue<Transposed>(layer, &Transposed::m_Weight, &Transposed::m_Bias);
    case LayerType::Concat:
      return make_queue_with_views<armnn::ConcatQueueDescriptor>(layer);
    case LayerType::Splitter:
      return make_queue_with_views<armnn::SplitterQueueDescriptor>(layer);
    case LayerType::PreCompiled: {
      auto queue = make_queue<armnn::PreCompiledQueueDescriptor>(layer);
      queue->m_PreCompiledObject = layer.compiled_object.get();
      return queue;
    }
    default:
      not_covered(format("a backend's workload for {}", GetLayerTypeAsCString(layer.GetType())));
  }
}

armnn::WorkloadInfo workload_info_of(const Layer& layer) {
  armnn::WorkloadInfo info{{}, {}, layer.name};
  for (const InputSlot& slot : layer.inputs) {
    info.m_InputTensorInfos.push_back(slot.GetTensorInfo());
  }
  for (const OutputSlot& slot : layer.outputs) {
    info.m_OutputTensorInfos.push_back(slot.GetTensorInfo());
  }
  return info;
}

void copy_elements(const armnn::TensorInfo& info, const armnn::ITensorHandle& from,
                   armnn::ITensorHandle& to) {
  const armnn::TensorShape& shape = info.GetShape();
  const armnn::TensorShape from_strides = from.GetStrides();
  const armnn::TensorShape to_strides = to.GetStrides();
  // The inner axes that are dense on both sides are one run of bytes.
  size_t run = GetDataTypeSize(info.GetDataType());
  unsigned int outer = shape.GetNumDimensions();
  while (outer > 0 && from_strides[outer - 1] == run && to_strides[outer - 1] == run) {
    run *= shape[--outer];
  }
  const auto* source = static_cast<const char*>(from.Map());
  auto* destination = static_cast<char*>(to.Map());
  if (source == nullptr || destination == nullptr) {
    throw armnn::NullPointerException("a tensor is mapped to null");
  }
  for (size_t i = 0, count = run > 0 ? type_of(info).byte_size() / run : 0; i < count; ++i) {
    size_t from_offset = 0;
    size_t to_offset = 0;
    for (size_t axis = outer, rest = i; axis-- > 0; rest /= shape[axis]) {
      from_offset += rest % shape[axis] * from_strides[axis];
      to_offset += rest % shape[axis] * to_strides[axis];
    }
    std::memcpy(destination + to_offset, source + from_offset, run);
  }
  from.Unmap();
  to.Unmap();
}

}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

void QueueDescriptor::Validate(const WorkloadInfo& info) const {
  check_handles(m_Inputs, info.m_InputTensorInfos, "input");
  check_handles(m_Outputs, info.m_OutputTensorInfos, "output");
}

void PreCompiledQueueDescriptor::Validate(const WorkloadInfo& info) const {
  QueueDescriptor::Validate(info);
  if (m_Inputs.size() != m_Parameters.m_NumInputSlots ||
      m_Outputs.size() != m_Parameters.m_NumOutputSlots) {
    raise<InvalidArgumentException>(
        "a PreCompiled workload has {} inputs and {} outputs, not {} and {}", m_Inputs.size(),
        m_Outputs.size(), m_Parameters.m_NumInputSlots, m_Parameters.m_NumOutputSlots);
  }
  if (m_PreCompiledObject == nullptr) {
    throw InvalidArgumentException("a PreCompiled workload has no object");
  }
}

CopyMemGenericWorkload::CopyMemGenericWorkload(const MemCopyQueueDescriptor& descriptor,
                                               const WorkloadInfo& info)
    : BaseWorkload(descriptor, info), infos_(info.m_InputTensorInfos) {
  const auto type = [](const TensorInfo& tensor) { return type_of(tensor); };
  if (!std::ranges::equal(infos_, info.m_OutputTensorInfos, {}, type, type)) {
    throw InvalidArgumentException("a copy needs an output of the type and shape of each input");
  }
}

void CopyMemGenericWorkload::Execute() const {
  for (size_t i = 0; i < infos_.size(); ++i) {
    copy_elements(infos_[i], *m_Data.m_Inputs[i], *m_Data.m_Outputs[i]);
  }
}

}  // namespace armnn
