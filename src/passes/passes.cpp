#include "passes/passes.hpp"

namespace ulna {

std::span<const Pass> passes() {
  static constexpr Pass list[] = {
      {"dead code", remove_dead_code},
      {"constants", fold_constants},
  };
  return list;
}

void simplify(Graph& graph) {
  for (const Pass& pass : passes()) {
    pass.run(graph);
  }
}

}  // namespace ulna
