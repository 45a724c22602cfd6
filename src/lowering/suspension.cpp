#include "lowering/suspension.hpp"

#include "base/error.hpp"
#include "lowering/snapshot.hpp"

namespace ulna {
namespace {

/// Moves values out of a graph, each as a result unless it came from a register.
class Exporter {
 public:
  Exporter(Segment& segment, std::vector<TensorType>& register_types)
      : graph_(*segment.graph),
        register_types_(register_types),
        register_of_(graph_.value_count(), -1),
        live_(register_types.size(), false) {
    const std::vector<SegmentLinks::Source>& sources = segment.links.sources;
    for (size_t i = 0; i < sources.size(); ++i) {
      if (!sources[i].is_state) {
        register_of_[graph_.inputs[i].id()] = sources[i].index;
      }
    }
  }

  Held hold(Value value) {
    if (!value || value.constant()) {
      return {value ? value.constant() : Constant()};
    }
    int& index = register_of_[value.id()];
    if (index < 0) {
      index = static_cast<int>(register_types_.size());
      register_types_.push_back(value.type());
      graph_.outputs.push_back(value);
    }
    return {.register_index = index};
  }

  std::vector<Held> hold_operands(const Values& values, const Layer& loop) {
    std::vector<Held> held;
    for (const Value value : values) {
      require(static_cast<bool>(value), "{}: an operand of the loop is missing", loop);
      held.push_back(hold(value));
    }
    return held;
  }

  /// Keeps contents for the next segment.
  void carry(SlotContents& contents) {
    for (SlotContent& content : contents) {
      content = {.held = content.value ? hold(content.value) : content.held};
      if (const size_t index = content.held.register_index; index < live_.size()) {
        live_[index] = true;
      }
    }
  }

  /// The earlier registers that nothing has been carried in.
  std::vector<int> dead_registers() const {
    std::vector<int> dead;
    for (int index = 0; index < std::ssize(live_); ++index) {
      if (!live_[index]) {
        dead.push_back(index);
      }
    }
    return dead;
  }

 private:
  Graph& graph_;
  std::vector<TensorType>& register_types_;
  /// By value id.
  std::vector<int> register_of_;
  std::vector<bool> live_;
};

}  // namespace

void suspend(const Suspension& suspension, Snapshot at, Segment& segment) {
  Exporter exporter(segment, at.register_types);
  for (Frame& frame : at.frames) {
    frame.drop_dead_slots();
    exporter.carry(frame.slots);
  }
  for (SlotContents& answer : at.answers) {
    exporter.carry(answer);
  }
  SegmentLinks& links = segment.links;
  links.dead_registers = exporter.dead_registers();

  if (const std::optional<Loop>& loop = suspension.loop) {
    const Layer& layer = at.frames.back().instruction().layer;
    links.exit = NeedLoop{layer,
                          loop->body,
                          exporter.hold(loop->max_iterations),
                          exporter.hold(loop->condition),
                          exporter.hold_operands(loop->carried, layer),
                          exporter.hold_operands(loop->captured, layer),
                          loop->joined};
    at.awaited_register = -1;
  } else {
    at.awaited_register = exporter.hold(suspension.needed).register_index;
    links.exit = NeedValue{at.awaited_register};
  }
  links.snapshot = std::make_shared<Snapshot>(std::move(at));
}

}  // namespace ulna
