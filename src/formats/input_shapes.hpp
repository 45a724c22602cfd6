#pragma once

#include <map>
#include <string>
#include <vector>

#include "lowering/program.hpp"

namespace ulna {

using ShapesByName = std::map<std::string, Shape>;

/// Declares these shapes in place of the model's own, and works the outputs' out again.
void override_input_shapes(Program& program, const ShapesByName& shapes);

/// A shape for each input: the one given, which must fit what is declared, or else its default.
std::vector<Shape> shapes_or_defaults(const Program& program, const ShapesByName& given);

}  // namespace ulna
