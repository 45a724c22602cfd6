#pragma once

#include <ulna/operator.hpp>

#include "lowering/program.hpp"

namespace ulna {

/// Makes the instruction call an operator of the application's.
void attach_custom_operator(Instruction& instruction, const CustomOperator& functions,
                            AttributeMap attributes);

}  // namespace ulna
