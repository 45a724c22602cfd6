#include "planner/islands.hpp"

#include <algorithm>

namespace ulna {
namespace {

// Orders of magnitude, in microseconds: one core with vector units, and a device behind a bus.
constexpr double host_per_multiply = 1 / 30e3;
constexpr double host_per_byte = 1 / 10e3;
constexpr double device_per_visit = 30;
constexpr double device_per_node = 3;
constexpr double device_per_copied_byte = 1 / 8e3;

double bytes_of(const Values& values) {
  double bytes = 0;
  for (const Value value : values) {
    bytes += static_cast<double>(value.type().byte_size());
  }
  return bytes;
}

}  // namespace

bool is_small_island(const Subgraph& subgraph) {
  const Boundary boundary(subgraph);
  // The caller may keep the model's inputs on the device.
  if (std::any_of(boundary.inputs.begin(), boundary.inputs.end(),
                  [](Value input) { return input.producer() == nullptr; })) {
    return false;
  }
  double on_host = 0;
  double on_device = device_per_visit + device_per_copied_byte * (bytes_of(boundary.inputs) +
                                                                  bytes_of(boundary.outputs));
  for (const Node* node : subgraph.nodes) {
    on_host +=
        host_per_multiply * node->multiply_adds() + host_per_byte * 2 * bytes_of(node->outputs);
    on_device += device_per_node;
  }
  return on_host < on_device;
}

}  // namespace ulna
