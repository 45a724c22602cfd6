#pragma once

#include <istream>
#include <memory>
#include <string>
#include <vector>

#include <armnn/INetwork.hpp>

namespace armnnDeserializer {

struct BindingPointInfo {
  armnn::LayerBindingId m_BindingId;
  armnn::TensorInfo m_TensorInfo;
};

class IDeserializer;
using IDeserializerPtr = std::unique_ptr<IDeserializer, void (*)(IDeserializer*)>;

/// Reads `.armnn` files, which need not be trusted. It answers for the one that it read last.
class IDeserializer {
 public:
  static IDeserializer* CreateRaw();
  static IDeserializerPtr Create() { return {CreateRaw(), Destroy}; }
  static void Destroy(IDeserializer* deserializer) { delete deserializer; }

  virtual armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<uint8_t>& contents) = 0;
  virtual armnn::INetworkPtr CreateNetworkFromBinary(std::istream& contents) = 0;

  /// By the layer's name. As in Arm NN, the number is ignored.
  virtual BindingPointInfo GetNetworkInputBindingInfo(unsigned int layerId,
                                                      const std::string& name) const = 0;
  virtual BindingPointInfo GetNetworkOutputBindingInfo(unsigned int layerId,
                                                       const std::string& name) const = 0;

 protected:
  virtual ~IDeserializer() = default;
};

}  // namespace armnnDeserializer
