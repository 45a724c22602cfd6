#include "hosts/litert/claim.hpp"

#include <algorithm>

#include "hosts/litert/tables.hpp"
#include "support/text.hpp"

namespace ulna::litert {
namespace {

/// An early RESHAPE may name a tensor that nothing fills. LiteRT allows that of no other node.
bool has_unfilled_shape(const host::Context& context, const Operation& operation,
                        std::span<const int> unwritten) {
  return operation.code == schema::BuiltinOperator::RESHAPE && operation.inputs.size() == 2 &&
         std::ranges::count(unwritten, operation.inputs[1]) > 0 &&
         items(context.tensors[operation.inputs[1]].dims).size() != 1;
}

std::vector<std::string> refusals_of(const host::Context& context,
                                     std::span<const Operation> operations) {
  const Tables tables = write_tables(context, operations, {});
  std::vector<std::string> reasons = tables.read("the subgraph").refusals();
  for (size_t i = 0; i < reasons.size(); ++i) {
    if (!tables.obstacles[i].empty()) {
      reasons[i] = tables.obstacles[i];
    } else if (has_unfilled_shape(context, operations[i], tables.inputs)) {
      reasons[i] = "its second input has no data";
    }
  }
  return reasons;
}

/// The context does not list them, but they are what a subset of all nodes would give.
std::set<int> outputs_of_subgraph(host::Context& context, std::span<const Operation> operations) {
  IntList all;
  for (const Operation& operation : operations) {
    all.push_back(operation.index);
  }
  host::Subset* subsets = nullptr;
  int count = 0;
  check(context.preview_subsets(&context, all.array(), &subsets, &count), "group its nodes");
  std::set<int> outputs;
  for (const host::Subset& subset : std::span(subsets, count)) {
    outputs.insert(items(subset.outputs).begin(), items(subset.outputs).end());
  }
  return outputs;
}

}  // namespace

Claim::Claim(host::Context& context, const Settings& settings)
    : operations_(operations_of(context)), is_claimed_(operations_.size()) {
  for (const Operation& operation : operations_) {
    positions_.emplace(operation.index, positions_.size());
  }
  find_supported(context, settings);
  find_folded(context);
  if (!folded_.empty()) {
    subgraph_outputs_ = outputs_of_subgraph(context, operations_);
    leave_folded_that_host_reads();
  }
  settings.log(LogLevel::info,
               support::format("the delegate takes {} of a subgraph's {} nodes",
                               std::count(is_claimed_.begin(), is_claimed_.end(), true),
                               operations_.size()));
}

void Claim::find_supported(const host::Context& context, const Settings& settings) {
  std::vector<std::string> reasons;
  try {
    reasons = refusals_of(context, operations_);
  } catch (const Error& error) {
    if (!settings.leaves_nodes) {
      throw;
    }
    settings.log(LogLevel::warning, support::format("{}; it stays with LiteRT", error.what()));
  }
  for (size_t i = 0; i < reasons.size(); ++i) {
    is_claimed_[i] = reasons[i].empty();
    if (is_claimed_[i] || operations_[i].code == schema::BuiltinOperator::DELEGATE) {
      continue;
    }
    const std::string node = to_string(operations_[i]);
    if (!settings.leaves_nodes) {
      throw Error(ErrorKind::unsupported,
                  support::format("disable-tflite-runtime-fallback is set, but {} cannot run: {}",
                                  node, reasons[i]));
    }
    settings.log(LogLevel::info, support::format("{} stays with LiteRT: {}", node, reasons[i]));
  }
}

void Claim::find_folded(const host::Context& context) {
  const auto is_known = [&](int tensor) {
    return tensor == host::no_tensor || folded_.contains(tensor) ||
           context.tensors[tensor].allocation == host::Allocation::constant;
  };
  for (size_t i = 0; i < operations_.size(); ++i) {
    if (is_claimed_[i] && std::ranges::all_of(operations_[i].inputs, is_known)) {
      for (const int tensor : operations_[i].outputs) {
        folded_[tensor] = i;
      }
    }
  }
}

void Claim::leave_folded_that_host_reads() {
  std::set<int> needed;
  for (size_t i = operations_.size(); i-- > 0;) {
    for (const int tensor : operations_[i].outputs) {
      if (folded_.contains(tensor) && needed.contains(tensor)) {
        is_claimed_[i] = false;
      }
    }
    if (!is_claimed_[i]) {
      needed.insert(operations_[i].inputs.begin(), operations_[i].inputs.end());
    }
  }
}

IntList Claim::nodes() const {
  IntList nodes;
  for (size_t i = 0; i < operations_.size(); ++i) {
    if (is_claimed_[i]) {
      nodes.push_back(operations_[i].index);
    }
  }
  return nodes;
}

std::vector<Operation> Claim::operations_for(const host::Subset& subset) const {
  std::set<size_t> waiting;
  for (const int node : items(subset.nodes)) {
    const size_t position = positions_.at(node);
    const auto is_wanted = [&](int tensor) { return !is_only_weights(tensor); };
    if (std::ranges::any_of(operations_[position].outputs, is_wanted)) {
      waiting.insert(position);
    }
  }
  // From the last back. The folded nodes that one needs come before it, unless the model is
  // damaged.
  std::vector<Operation> chosen;
  while (!waiting.empty()) {
    const size_t position = waiting.extract(std::prev(waiting.end())).value();
    chosen.push_back(operations_[position]);
    for (const int tensor : chosen.back().inputs) {
      const auto source = folded_.find(tensor);
      if (source != folded_.end() && source->second < position) {
        waiting.insert(source->second);
      }
    }
  }
  std::ranges::reverse(chosen);
  return chosen;
}

std::vector<int> Claim::outputs_for(const host::Subset& subset) const {
  std::vector<int> outputs(items(subset.outputs).begin(), items(subset.outputs).end());
  std::erase_if(outputs, [&](int tensor) { return is_only_weights(tensor); });
  return outputs;
}

}  // namespace ulna::litert
