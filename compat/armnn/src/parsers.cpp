#include <armnnOnnxParser/IOnnxParser.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <filesystem>

#include "network.hpp"
#include "support/files.hpp"

namespace ulna::compat {
namespace {

using armnn::ParseException;
using GivenShapes = armnnOnnxParser::IOnnxParser::Shapes;

/// The function reads the first of the files, and throws if any has changed since now.
std::function<std::string()> reading_again(const std::vector<std::string>& paths) {
  const auto times = [paths] {
    std::vector<std::filesystem::file_time_type> all;
    all.reserve(paths.size());
    for (const std::string& path : paths) {
      std::error_code ignored;
      all.push_back(std::filesystem::last_write_time(path, ignored));
    }
    return all;
  };
  return [paths, times, then = times()] {
    if (paths.empty() || !std::filesystem::is_regular_file(paths[0]) || times() != then) {
      throw ParseException("its file has changed since it was parsed, or cannot be read twice");
    }
    return support::read_file(paths[0]);
  };
}

/// What both parsers do.
class Reader {
 public:
  armnn::INetworkPtr read(const char* path, const GivenShapes& shapes = {}) {
    if (path == nullptr) {
      throw armnn::InvalidArgumentException("the model's path is null");
    }
    return translating_errors<ParseException>([&] {
      const Model model = Model::from_file(path);
      return bind(model, shapes, reading_again(model.files()));
    });
  }

  armnn::INetworkPtr read(const std::vector<uint8_t>& contents, const GivenShapes& shapes = {}) {
    const auto copy = std::make_shared<const std::string>(contents.begin(), contents.end());
    return translating_errors<ParseException>([&] {
      const Model model = Model::from_bytes(std::as_bytes(std::span(*copy)), {}, copy);
      return bind(model, shapes, [copy] { return *copy; });
    });
  }

  std::vector<Port> inputs;
  std::vector<Port> outputs;

 private:
  armnn::INetworkPtr bind(const Model& model, const GivenShapes& given,
                          std::function<std::string()> read_again) {
    std::map<std::string, Shape> shapes;
    for (const auto& [name, shape] : given) {
      shapes[name] = to_ulna(shape);
    }
    BoundModel bound = with_bindings(model, shapes);
    inputs = bound.inputs;
    outputs = bound.outputs;
    return {new Network(std::move(bound), std::move(read_again)), armnn::INetwork::Destroy};
  }
};

std::vector<std::string> names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names(ports.size());
  std::ranges::transform(ports, names.begin(), &Port::name);
  return names;
}

template <class Exception>
armnn::BindingPointInfo binding_of(const std::vector<Port>& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found == ports.end()) {
    raise<Exception>("there is no tensor '{}' among: {}", name, support::join(names_of(ports)));
  }
  return {found->id, found->info};
}

class TfLiteParser final : public armnnTfLiteParser::ITfLiteParser {
  armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path) override {
    return reader_.read(path);
  }
  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<uint8_t>& contents) override {
    return reader_.read(contents);
  }

  size_t GetSubgraphCount() const override { return reader_.outputs.empty() ? 0 : 1; }

  std::vector<std::string> GetSubgraphInputTensorNames(size_t index) const override {
    return names_of(subgraph(index).inputs);
  }
  std::vector<std::string> GetSubgraphOutputTensorNames(size_t index) const override {
    return names_of(subgraph(index).outputs);
  }
  armnn::BindingPointInfo GetNetworkInputBindingInfo(size_t index,
                                                     const std::string& name) const override {
    return binding_of<ParseException>(subgraph(index).inputs, name);
  }
  armnn::BindingPointInfo GetNetworkOutputBindingInfo(size_t index,
                                                      const std::string& name) const override {
    return binding_of<ParseException>(subgraph(index).outputs, name);
  }

  const Reader& subgraph(size_t index) const {
    if (index >= GetSubgraphCount()) {
      raise<ParseException>("there is no subgraph {}", index);
    }
    return reader_;
  }

  Reader reader_;
};

class OnnxParser final : public armnnOnnxParser::IOnnxParser {
  armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path, const Shapes& shapes) override {
    return reader_.read(path, shapes);
  }
  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<uint8_t>& contents,
                                             const Shapes& shapes) override {
    return reader_.read(contents, shapes);
  }

  armnn::BindingPointInfo GetNetworkInputBindingInfo(const std::string& name) const override {
    return binding_of<armnn::InvalidArgumentException>(reader_.inputs, name);
  }
  armnn::BindingPointInfo GetNetworkOutputBindingInfo(const std::string& name) const override {
    return binding_of<armnn::InvalidArgumentException>(reader_.outputs, name);
  }

  Reader reader_;
};

}  // namespace
}  // namespace ulna::compat

armnnTfLiteParser::ITfLiteParser* armnnTfLiteParser::ITfLiteParser::CreateRaw(
    const armnn::Optional<TfLiteParserOptions>&) {
  return new ulna::compat::TfLiteParser();
}

armnnOnnxParser::IOnnxParser* armnnOnnxParser::IOnnxParser::CreateRaw() {
  return new ulna::compat::OnnxParser();
}
