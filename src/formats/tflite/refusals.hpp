#pragma once

#include <string>
#include <vector>

#include "lowering/program.hpp"

namespace ulna::tflite {

/// For each instruction of the main routine, why it cannot be lowered at the default shapes, or
/// else nothing. Unlike a session, it goes on past a value that only a run can tell.
std::vector<std::string> find_refusals(const Program& program);

}  // namespace ulna::tflite
