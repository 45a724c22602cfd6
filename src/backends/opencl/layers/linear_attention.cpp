#include "ops/linear_attention.hpp"

#include <iterator>

#include "backends/opencl/layers/layers.hpp"
#include "base/arithmetic.hpp"

namespace ulna::opencl {

void add_linear_attention(const Node& node, JobBuilder& builder) {
  namespace slot = op::linear_attention_operand;
  const Value values = node.input(slot::values);
  const int64_t depth = node.input(slot::keys).dim(3);
  const int64_t columns = values.dim(0) * values.dim(2) * values.dim(3);
  const int64_t group = node.input(slot::queries).dim(2) / values.dim(2);
  // A step goes through its column to decay, recall and update it, and then once for each query.
  builder.require_loop(values.dim(1) * depth * (3 + group));
  const int group_size = builder.traits().usual_group_size();
  Launch launch("linear_attention", {"linear_attention"}, ceil_div(columns, group_size),
                group_size);
  constexpr std::string_view names[] = {"queries", "keys", "values", "past", "decays", "rates"};
  for (size_t index = 0; index < std::size(names); ++index) {
    if (node.input(index)) {
      launch.reads(names[index], builder.operand(node.input(index)));
    }
  }
  launch.writes("y", builder.result(node.outputs[0]))
      .writes("memory", builder.result(node.outputs[1]))
      .define("LONG_SUMS", depth > longest_plain_sum)
      .size("columns", columns)
      .size("steps", values.dim(1))
      .size("heads", values.dim(2))
      .size("width", values.dim(3))
      .size("depth", depth)
      .size("group", group);
  builder.add(std::move(launch));
}

}  // namespace ulna::opencl
