#include "lowering/suspension.hpp"

#include <utility>

#include "base/error.hpp"
#include "lowering/snapshot.hpp"

namespace ulna {
namespace {

/// Moves values out of a graph, each as a result unless it came from a register.
class Exporter {
 public:
  Exporter(Segment& segment, Snapshot& at)
      : graph_(*segment.graph),
        at_(at),
        register_of_(graph_.value_count(), -1),
        is_carried_(at.register_count) {
    const std::vector<SegmentLinks::Source>& sources = segment.links.sources;
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i].kind == SegmentLinks::Source::Kind::tensor_register) {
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
      index = at_.register_count++;
      at_.live_registers.push_back(index);
      is_carried_.push_back(false);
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
      if (const Value value = std::exchange(content.value, {}); value && !content.held) {
        content.held = hold(value);
        content.type = value.constant() ? nullptr : std::make_shared<TensorType>(value.type());
      }
      if (content.held.register_index >= 0) {
        is_carried_[content.held.register_index] = true;
      }
    }
  }

  /// Takes the registers that nothing has been carried in off the live ones, and gives them.
  std::vector<int> retire_registers() {
    std::vector<int> dead;
    std::erase_if(at_.live_registers, [&](int index) {
      if (!is_carried_[index]) {
        dead.push_back(index);
      }
      return !is_carried_[index];
    });
    return dead;
  }

 private:
  Graph& graph_;
  Snapshot& at_;
  /// By value id.
  std::vector<int> register_of_;
  /// By register.
  std::vector<bool> is_carried_;
};

}  // namespace

void suspend(const Suspension& suspension, Snapshot at, Segment& segment) {
  Exporter exporter(segment, at);
  for (Frame& frame : at.frames) {
    frame.drop_dead_slots();
    exporter.carry(frame.contents());
  }
  for (SlotContents& answer : at.answers) {
    exporter.carry(answer);
  }
  SegmentLinks& links = segment.links;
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
  links.dead_registers = exporter.retire_registers();
  links.snapshot = std::make_shared<Snapshot>(std::move(at));
}

}  // namespace ulna
