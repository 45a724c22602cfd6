#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <armnn/INetwork.hpp>

namespace armnnOnnxParser {

using BindingPointInfo = armnn::BindingPointInfo;

class IOnnxParser;
using IOnnxParserPtr = std::unique_ptr<IOnnxParser, void (*)(IOnnxParser*)>;

/// It answers for the model that it read last.
class IOnnxParser {
 public:
  /// Of inputs with open dimensions, by name. In an input that is not listed, those are 1.
  using Shapes = std::map<std::string, armnn::TensorShape>;

  static IOnnxParser* CreateRaw();
  static IOnnxParserPtr Create() { return {CreateRaw(), Destroy}; }
  static void Destroy(IOnnxParser* parser) { delete parser; }

  virtual armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path,
                                                         const Shapes& shapes = {}) = 0;
  virtual armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<uint8_t>& contents,
                                                     const Shapes& shapes = {}) = 0;

  virtual BindingPointInfo GetNetworkInputBindingInfo(const std::string& name) const = 0;
  virtual BindingPointInfo GetNetworkOutputBindingInfo(const std::string& name) const = 0;

 protected:
  virtual ~IOnnxParser() = default;
};

}  // namespace armnnOnnxParser
