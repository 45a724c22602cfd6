#include "hosts/litert/operation.hpp"

#include "support/text.hpp"

namespace ulna::litert {

std::vector<Operation> operations_of(host::Context& context) {
  host::IntArray* plan = nullptr;
  check(context.get_execution_plan(&context, &plan), "list its nodes");
  std::vector<Operation> operations;
  for (const int index : items(plan)) {
    host::Node* node = nullptr;
    host::Registration* kernel = nullptr;
    check(context.get_node(&context, index, &node, &kernel), "show a node");
    operations.push_back({
        .index = index,
        .code = static_cast<schema::BuiltinOperator>(kernel->builtin_code),
        .version = kernel->version,
        .custom_name = kernel->custom_name != nullptr ? kernel->custom_name : "",
        .inputs = items(node->inputs),
        .outputs = items(node->outputs),
        .intermediates = items(node->intermediates),
        .parameters = node->parameters,
        .custom_options = {static_cast<const uint8_t*>(node->custom_options),
                           static_cast<size_t>(node->custom_options_size)},
    });
  }
  return operations;
}

std::string to_string(const Operation& operation) {
  const bool is_custom = operation.code == schema::BuiltinOperator::CUSTOM;
  return support::format(
      "node {} ({})", operation.index,
      is_custom ? operation.custom_name : EnumNameBuiltinOperator(operation.code));
}

void check(host::Status status, std::string_view action) {
  if (status != host::Status::ok) {
    throw Error(ErrorKind::internal, support::format("LiteRT could not {}", action));
  }
}

}  // namespace ulna::litert
