#include "lowering/custom_operator.hpp"

#include <random>

#include "base/error.hpp"
#include "lowering/lowering.hpp"
#include "ops/custom.hpp"

namespace ulna {

void attach_custom_operator(Instruction& instruction, const CustomOperator& functions,
                            AttributeMap attributes) {
  if (!functions.infer || !functions.run) {
    fail(ErrorKind::invalid_option, "the custom operator '{}' needs both infer and run",
         instruction.layer.op);
  }
  using Instance = op::Custom::Instance;
  std::random_device entropy;
  const op::Custom custom{std::make_shared<Instance>(Instance{
      functions, std::move(attributes), std::uniform_int_distribution<int64_t>()(entropy)})};
  instruction.lower = [custom](Lowering& lowering) {
    const Values results = lowering.graph().add(custom, lowering.inputs());
    for (size_t i = 0; i < results.size(); ++i) {
      lowering.set_output(i, results[i]);
    }
  };
}

}  // namespace ulna
