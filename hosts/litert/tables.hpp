#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <ulna/tflite_graph.hpp>

#include "hosts/litert/operation.hpp"

namespace ulna::litert {

/// Some of the host's nodes in the form that Ulna's reader takes: the tables of a TFLite file, with
/// the weights left where they are.
struct Tables {
  flatbuffers::DetachedBuffer file;
  std::vector<std::span<const std::byte>> weights;
  /// The host's tensors that the nodes read, and that are neither constant nor their own results.
  std::vector<int> inputs;
  /// Those that were asked for, and then the variables among the inputs.
  std::vector<int> outputs;
  /// For each node, why only the host can run it. Such a node is written as an unknown operator.
  std::vector<std::string_view> obstacles;

  TfliteGraph read(const std::string& name) const {
    return {name, std::as_bytes(std::span(file.data(), file.size())), weights};
  }
};

Tables write_tables(const host::Context& context, std::span<const Operation> operations,
                    std::span<const int> outputs);

}  // namespace ulna::litert
