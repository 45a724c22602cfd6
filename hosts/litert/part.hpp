#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ulna/runtime.hpp>
#include <ulna/tflite_graph.hpp>

#include "hosts/litert/operation.hpp"
#include "hosts/litert/settings.hpp"

namespace ulna::litert {

/// What all of a delegate's parts share. They keep it alive.
struct Engine {
  Settings settings;
  Runtime runtime{settings.runtime};
};

/// Some of the host's nodes, which one session runs on the host's own tensors. The session has no
/// state: variables go in and come out again, so the host can read and reset them.
class Part {
 public:
  Part(std::shared_ptr<const Engine> engine, std::vector<Operation> operations,
       std::vector<int> results)
      : engine_(std::move(engine)),
        operations_(std::move(operations)),
        results_(std::move(results)) {}

  /// Gives the results their sizes, for those that the inputs now have.
  void prepare(host::Context& context);
  void invoke(host::Context& context);

 private:
  /// It is made once the part is first prepared, so a subgraph that is never used costs nothing.
  struct Loaded {
    TfliteGraph graph;
    Session session;
    /// The host's tensors for the session's inputs, and for its outputs: results, then variables.
    std::vector<int> input_tensors;
    std::vector<int> output_tensors;
  };

  std::unique_ptr<Loaded> load(const host::Context& context) const;
  void plan() const;
  void find_output_types(const host::Context& context);
  void bind_inputs(const host::Context& context);
  void* place_output(host::Context& context, size_t index, const TensorType& type) const;

  std::shared_ptr<const Engine> engine_;
  std::vector<Operation> operations_;
  /// The host's tensors that the part must write.
  std::vector<int> results_;
  std::unique_ptr<Loaded> loaded_;

  /// The inputs' shapes when the part was last prepared, and the outputs' types for those, unless
  /// only a run can tell.
  std::optional<std::vector<Shape>> input_shapes_;
  std::optional<std::vector<TensorType>> output_types_;

  /// Kept so that a run need not allocate it.
  std::vector<Input> inputs_;
};

}  // namespace ulna::litert
