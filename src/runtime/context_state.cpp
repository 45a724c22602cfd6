// Where a stage's run reads the session's state, and where it writes it.

#include <algorithm>

#include "runtime/context.hpp"

namespace ulna {

void Context::gather_state(const Stage& stage, SegmentLinks::Source source) {
  const Plan::Edge& edge = stage.plan.input_edge(inputs_.size());
  const Backend* keeper = stage.plan.keeper_of(edge);
  const bool is_cache = source.kind == SegmentLinks::Source::Kind::cache;
  if (!is_cache && edge.uses == 0) {
    inputs_.push_back(state_.place(source.index).data);  // It need not leave its device.
    return;
  }
  const Destination from = is_cache ? state_.data(stage.links.caches[source.index], keeper)
                                    : state_.data(source.index, keeper);
  if (from.device != nullptr) {
    devices_.use_in_place(stage.plan, inputs_.size(), *from.device);
  }
  inputs_.push_back(from.data);
}

void Context::place_states(const Stage& stage, bool updates_on_device) {
  const Plan& plan = stage.plan;
  const SegmentLinks& links = stage.links;
  state_writes_.clear();
  size_t output = outputs_.size() - links.probes.size() - links.written_states.size();
  for (const int index : links.written_states) {
    const TensorType& room = plan.output_types()[output];
    StateWrite& write = state_writes_.emplace_back(StateWrite{index, room, false});
    const auto cache = std::ranges::find(links.caches, index, &SegmentLinks::Cache::state);
    if (cache != links.caches.end()) {
      write.type.shape[cache->axis] = state_.types()[index]->shape[cache->axis] + cache->added_rows;
    }
    const Plan::Edge& edge = plan.output_edge(output);
    const Destination current = state_.place(index);
    // A buffer keeps its shape, so a value that is reshaped goes to the other one.
    const bool fits = cache != links.caches.end() || state_.types()[index] == room;
    write.is_in_place = fits && edge.updated_input &&
                        inputs_[*edge.updated_input] == current.data &&
                        (current.device == nullptr || updates_on_device);
    const Destination to =
        write.is_in_place ? current : state_.prepare(index, room, plan.keeper_of(edge));
    outputs_[output] = to.device == nullptr ? to.data : devices_.receive(plan, output, *to.device);
    ++output;
  }
}

}  // namespace ulna
