#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hosts/litert/host.hpp"
#include "schema_generated.h"

namespace ulna::litert {

namespace schema = tflite::schema;

/// One of the host's nodes. What it points to lasts as long as the subgraph, even once the node has
/// been replaced.
struct Operation {
  /// The host's number for the node.
  int index;
  schema::BuiltinOperator code;
  int version;
  std::string_view custom_name;
  std::span<const int> inputs;
  std::span<const int> outputs;
  std::span<const int> intermediates;
  const void* parameters;
  std::span<const uint8_t> custom_options;
};

/// The subgraph's nodes, in the order in which they run.
std::vector<Operation> operations_of(host::Context& context);

/// "node 3 (CONV_2D)"
std::string to_string(const Operation& operation);

/// Throws unless a call to the host went well. `action` completes "LiteRT could not".
void check(host::Status status, std::string_view action);

/// The items of a `host::IntArray`, after their count.
class IntList {
 public:
  void push_back(int item) {
    words_.push_back(item);
    ++words_[0];
  }
  const host::IntArray* array() const {
    return reinterpret_cast<const host::IntArray*>(words_.data());
  }

 private:
  std::vector<int> words_{0};
};

}  // namespace ulna::litert
