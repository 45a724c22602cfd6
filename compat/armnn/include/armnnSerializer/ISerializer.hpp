#pragma once

#include <memory>
#include <ostream>

#include <armnn/INetwork.hpp>

namespace armnnSerializer {

class ISerializer;
using ISerializerPtr = std::unique_ptr<ISerializer, void (*)(ISerializer*)>;

/// Writes `.armnn` files, as Arm NN 23.08 does.
class ISerializer {
 public:
  static ISerializer* CreateRaw();
  static ISerializerPtr Create() { return {CreateRaw(), Destroy}; }
  static void Destroy(ISerializer* serializer) { delete serializer; }

  virtual void Serialize(const armnn::INetwork& network) = 0;
  /// The network that was serialised last. False if there is none, or the stream fails.
  virtual bool SaveSerializedToStream(std::ostream& stream) = 0;

 protected:
  virtual ~ISerializer() = default;
};

}  // namespace armnnSerializer
