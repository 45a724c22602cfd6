#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <armnn/INetwork.hpp>

namespace armnnTfLiteParser {

using BindingPointInfo = armnn::BindingPointInfo;

class ITfLiteParser;
using ITfLiteParserPtr = std::unique_ptr<ITfLiteParser, void (*)(ITfLiteParser*)>;

/// It answers for the model that it read last, whose main graph is its only subgraph.
class ITfLiteParser {
 public:
  /// None has a meaning here: shapes are always inferred, and there are no stand-in layers.
  struct TfLiteParserOptions {
    bool m_AllowExpandedDims = false;
    bool m_StandInLayerForUnsupported = false;
    bool m_InferAndValidate = false;
  };

  static ITfLiteParser* CreateRaw(const armnn::Optional<TfLiteParserOptions>& options = {});
  static ITfLiteParserPtr Create(const armnn::Optional<TfLiteParserOptions>& options = {}) {
    return {CreateRaw(options), Destroy};
  }
  static void Destroy(ITfLiteParser* parser) { delete parser; }

  virtual armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path) = 0;
  virtual armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<uint8_t>& contents) = 0;

  virtual size_t GetSubgraphCount() const = 0;
  virtual std::vector<std::string> GetSubgraphInputTensorNames(size_t subgraph) const = 0;
  virtual std::vector<std::string> GetSubgraphOutputTensorNames(size_t subgraph) const = 0;
  virtual BindingPointInfo GetNetworkInputBindingInfo(size_t subgraph,
                                                      const std::string& name) const = 0;
  virtual BindingPointInfo GetNetworkOutputBindingInfo(size_t subgraph,
                                                       const std::string& name) const = 0;

 protected:
  virtual ~ITfLiteParser() = default;
};

}  // namespace armnnTfLiteParser
