// What a part's jobs need the host for: reports of bad numbers, and caches that are updated.

#include <algorithm>

#include "backends/opencl/absorbing.hpp"
#include "backends/opencl/job_builder.hpp"
#include "ops/checks.hpp"

namespace ulna::opencl {

bool JobBuilder::can_update(const Node& append) const {
  return appends_in_place(append, readers_, boundary_.outputs);
}

Operand JobBuilder::update(const Node& append) {
  const auto place_in = [](const Values& values, Value value) {
    return static_cast<size_t>(std::ranges::find(values, value) - values.begin());
  };
  updates.push_back(
      {place_in(boundary_.inputs, append.input(0)), place_in(boundary_.outputs, append.output())});
  return operands_[append.output().id()] = operand(append.input(0));
}

Operand JobBuilder::status_words() {
  if (!status) {
    const Status clear{};
    status = std::make_shared<Buffer>(target_.device.allocate(sizeof(clear), &clear));
  }
  return {DataType::int32, -1, status};
}

int64_t JobBuilder::add_check(Check check) {
  checks.push_back(std::move(check));
  return std::ssize(checks);
}

void JobBuilder::add_index_check(Launch& launch) {
  const auto fail = [](const Status& found) { op::index_out_of_range(found.value, found.limit); };
  launch.writes("status", status_words()).size("check", add_check({chain_->anchor->layer, fail}));
}

}  // namespace ulna::opencl
