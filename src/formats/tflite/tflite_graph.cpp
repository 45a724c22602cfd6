#include <ulna/tflite_graph.hpp>

#include "base/error_context.hpp"
#include "base/meter.hpp"
#include "formats/tflite/file.hpp"
#include "formats/tflite/reader.hpp"
#include "formats/tflite/refusals.hpp"
#include "lowering/segment.hpp"

namespace ulna {
namespace {

SharedBytes refuse_to_save() {
  unsupported("a graph that borrows its weights cannot be saved; save the model's own file");
}

std::shared_ptr<const Program> read_tables(const std::string& name,
                                           std::span<const std::byte> tables,
                                           tflite::ExternalBuffers weights) {
  const auto program = std::make_shared<Program>();
  const Meter meter(program->limits);
  program->name = name;
  program->source.model = copy_bytes({reinterpret_cast<const char*>(tables.data()), tables.size()});
  program->source.write_model = refuse_to_save;
  tflite::read(*program, {}, weights);
  for (TensorInfo& input : program->inputs) {
    input.has_rank = false;
  }
  return program;
}

}  // namespace

TfliteGraph::TfliteGraph(const std::string& name, std::span<const std::byte> tables,
                         std::span<const std::span<const std::byte>> weights)
    : model_(with_context(name, [&] { return read_tables(name, tables, weights); })) {}

std::vector<std::string> TfliteGraph::refusals() const {
  const Program& program = *model_.program_;
  return with_context(program.name, [&] {
    const Meter meter(program.limits);
    const auto& tables = *tflite::schema::GetModel(program.source.model.begin());
    std::vector<std::string> reasons = tflite::find_refusals(program);
    // The instructions after those stand for inputs and outputs of types that Ulna lacks.
    reasons.resize(tflite::length_of(tables.subgraphs()->Get(0)->operators()));
    return reasons;
  });
}

std::optional<std::vector<TensorType>> TfliteGraph::output_types(
    std::span<const Shape> input_shapes) const {
  const Program& program = *model_.program_;
  return with_context(program.name, [&]() -> std::optional<std::vector<TensorType>> {
    if (input_shapes.size() != program.inputs.size()) {
      fail(ErrorKind::invalid_input, "there are {} shapes for {} inputs", input_shapes.size(),
           program.inputs.size());
    }
    const Meter meter(program.limits);
    const Segment first = lower_main(program, input_shapes);
    if (first.links.snapshot) {
      return std::nullopt;
    }
    // New states come after the results.
    const OutputTypes types = types_of(first.graph->outputs);
    return std::vector(types.begin(), types.begin() + program.outputs.size());
  });
}

}  // namespace ulna
