// onnx_to_armnn MODEL FILE. scripts/check_armnn.sh builds it with Arm NN's own ONNX parser.

#include <armnnOnnxParser/IOnnxParser.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <fstream>

int main(int /*argc*/, char** argv) {
  const auto serializer = armnnSerializer::ISerializer::Create();
  serializer->Serialize(
      *armnnOnnxParser::IOnnxParser::Create()->CreateNetworkFromBinaryFile(argv[1]));
  std::ofstream file(argv[2], std::ios::binary);
  return serializer->SaveSerializedToStream(file) ? 0 : 1;
}
