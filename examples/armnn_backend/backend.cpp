// A dynamic backend that builds against Arm NN 23.08 and against Ulna. It adds floats by a
// workload, and compiles a FullyConnected layer and its ReLU into one object.

#include <armnn/backends/IBackendInternal.hpp>
#include <armnn/backends/ILayerSupport.hpp>
#include <armnn/backends/MemCopyWorkload.hpp>
#include <armnn/backends/WorkloadFactory.hpp>

#include "memory.hpp"
#include "workloads.hpp"

namespace example {
namespace {

using namespace armnn;

const BackendId& example_id() {
  static const BackendId id("Example");
  return id;
}

class Support : public ILayerSupport {
 public:
  bool IsLayerSupported(const LayerType& type, const std::vector<TensorInfo>& infos,
                        const BaseDescriptor& descriptor, const Optional<LstmInputParamsInfo>&,
                        const Optional<QuantizedLstmInputParamsInfo>&,
                        Optional<std::string&> /*reason*/) const override {
    const auto is_float = [](auto& info) { return info.GetDataType() == DataType::Float32; };
    if (!std::all_of(infos.begin(), infos.end(), is_float)) {
      return false;
    }
    switch (type) {
      case LayerType::Activation:
        return static_cast<const ActivationDescriptor&>(descriptor).m_Function ==
               ActivationFunction::ReLu;
      case LayerType::ElementwiseBinary:
        return static_cast<const ElementwiseBinaryDescriptor&>(descriptor).m_Operation ==
                   BinaryOperation::Add &&
               infos[0].GetShape() == infos[1].GetShape();
      case LayerType::FullyConnected:
        return static_cast<const FullyConnectedDescriptor&>(descriptor).m_TransposeWeightMatrix &&
               static_cast<const FullyConnectedDescriptor&>(descriptor).m_BiasEnabled &&
               infos[3].IsConstant();
      default:
        return type == LayerType::Input || type == LayerType::Output ||
               type == LayerType::MemCopy || type == LayerType::Constant;
    }
  }
};

class Factory : public IWorkloadFactory {
 public:
  explicit Factory(std::shared_ptr<Memory> memory) : memory_(std::move(memory)) {}

  const BackendId& GetBackendId() const override { return example_id(); }

  std::unique_ptr<IWorkload> CreateWorkload(LayerType type, const QueueDescriptor& queue,
                                            const WorkloadInfo& info) const override {
    switch (type) {
      case LayerType::ElementwiseBinary:
        return std::make_unique<SumWorkload>(
            static_cast<const ElementwiseBinaryQueueDescriptor&>(queue), info);
      case LayerType::PreCompiled:
        return std::make_unique<DenseWorkload>(
            static_cast<const PreCompiledQueueDescriptor&>(queue), info);
      case LayerType::Constant:
        return std::make_unique<ConstantWorkload>(
            static_cast<const ConstantQueueDescriptor&>(queue), info);
      case LayerType::MemCopy:
        return std::make_unique<CopyMemGenericWorkload>(
            static_cast<const MemCopyQueueDescriptor&>(queue), info);
      default:
        return nullptr;
    }
  }

  std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, bool) const override {
    return std::make_unique<Handle>(info, memory_);
  }
  std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout,
                                                    bool) const override {
    return std::make_unique<Handle>(info, memory_);
  }
  bool SupportsSubTensors() const override { return false; }
  std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle&, const TensorShape&,
                                                       const unsigned int*) const override {
    return nullptr;
  }

 private:
  std::shared_ptr<Memory> memory_;
};

/// Of the Constant layer that feeds a slot.
std::vector<float> constant_at(IInputSlot& slot) {
  IConnectableLayer& source = slot.GetConnection()->GetOwningIConnectableLayer();
  const ConstTensorHandle& tensor = *source.GetConstantTensorsByRef()[0].get();
  const float* first = tensor.GetConstTensor<float>();
  return {first, first + tensor.GetShape().GetNumElements()};
}

/// The ReLU of the subgraph that alone reads the layer, or null.
IConnectableLayer* relu_after(IConnectableLayer& layer, const SubgraphView& subgraph) {
  IOutputSlot& result = layer.GetOutputSlot(0);
  if (result.GetNumConnections() != 1) {
    return nullptr;
  }
  IConnectableLayer* reader = &result.GetConnection(0)->GetOwningIConnectableLayer();
  const bool is_ours = std::count(subgraph.begin(), subgraph.end(), reader) > 0;
  return is_ours && reader->GetType() == LayerType::Activation ? reader : nullptr;
}

void compile(IConnectableLayer& product, IConnectableLayer* relu, OptimizationViews& views) {
  CompiledBlobPtr object(new Dense{constant_at(product.GetInputSlot(1)),
                                   constant_at(product.GetInputSlot(2)), relu != nullptr},
                         [](const void* dense) { delete static_cast<const Dense*>(dense); });
  IConnectableLayer* compiled = views.GetINetwork()->AddPrecompiledLayer(
      PreCompiledDescriptor(1, 1), std::move(object), example_id(), product.GetName());
  IOutputSlot& result = (relu != nullptr ? *relu : product).GetOutputSlot(0);
  compiled->GetOutputSlot(0).SetTensorInfo(result.GetTensorInfo());

  SubgraphView::IConnectableLayers layers{&product};
  if (relu != nullptr) {
    layers.push_back(relu);
  }
  // The object has its own copy of the weights, so the Constant layers are left without a reader.
  views.AddSubstitution({SubgraphView(std::move(layers), {&product.GetInputSlot(0)}, {&result}),
                         SubgraphView(compiled)});
}

class Backend : public IBackendInternal {
 public:
  const BackendId& GetId() const override { return example_id(); }
  ILayerSupportSharedPtr GetLayerSupport() const override { return std::make_shared<Support>(); }

  BackendCapabilities GetCapabilities() const override {
    return BackendCapabilities(example_id(), {{"ConstantTensorsAsInputs", true}});
  }

  IMemoryManagerUniquePtr CreateMemoryManager() const override {
    return std::make_unique<Memory>();
  }
  IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr& memory) const override {
    return std::make_unique<Factory>(std::static_pointer_cast<Memory>(memory));
  }

  OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph) const override {
    OptimizationViews views;
    std::vector<IConnectableLayer*> fused;
    for (IConnectableLayer* layer : subgraph) {
      if (layer->GetType() == LayerType::FullyConnected) {
        fused.push_back(relu_after(*layer, subgraph));
        compile(*layer, fused.back(), views);
      } else if (layer->GetType() != LayerType::Activation) {
        views.AddUntouchedSubgraph(SubgraphView(layer));
      } else if (std::count(fused.begin(), fused.end(), layer) == 0) {
        // There is no workload for a ReLU by itself.
        views.AddFailedSubgraph(SubgraphView(layer));
      }
    }
    return views;
  }
};

}  // namespace
}  // namespace example

#pragma GCC visibility push(default)
extern "C" {

const char* GetBackendId() { return example::example_id().Get().c_str(); }

void GetVersion(uint32_t* major, uint32_t* minor) {
  *major = armnn::IBackendInternal::GetApiVersion().m_Major;
  *minor = armnn::IBackendInternal::GetApiVersion().m_Minor;
}

void* BackendFactory() { return static_cast<armnn::IBackendInternal*>(new example::Backend()); }
}
#pragma GCC visibility pop
