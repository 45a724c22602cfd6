#pragma once

#include <ulna/operator.hpp>

#include "graph/program.hpp"

namespace ulna {

/// Makes the step call an operator of the application's.
void attach_custom_operator(Step& step, const CustomOperator& functions, AttributeMap attributes);

}  // namespace ulna
