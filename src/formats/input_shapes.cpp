#include "formats/input_shapes.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "lowering/segment.hpp"

namespace ulna {
namespace {

size_t input_position(const Program& program, const std::string& name, ErrorKind kind) {
  std::vector<std::string> names;
  for (const TensorInfo& input : program.inputs) {
    if (input.name == name) {
      return names.size();
    }
    names.push_back(input.name);
  }
  fail(kind, "there is no input '{}'; the model has: {}", name, join(names));
}

/// Open dimensions keep the default sizes that they had, where they had any.
Shape with_defaults(Shape shape, const Shape& defaults) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == Shape::open) {
      shape[axis] = defaults.rank() == shape.rank() ? defaults[axis] : 1;
    }
  }
  return shape;
}

/// A dimension keeps its name only if it stays open.
void set_shape(TensorInfo& info, const Shape& shape) {
  std::erase_if(info.dimension_names, [&](const auto& named) {
    return shape.rank() != info.shape.rank() || shape[named.first] != Shape::open;
  });
  info.shape = shape;
  info.has_rank = true;
}

/// Empty if they cannot be told without a run.
OutputTypes output_types(const Program& program) {
  try {
    const Segment first = lower_main(program, program.default_shapes);
    return first.links.snapshot ? OutputTypes() : types_of(first.graph->outputs);
  } catch (const Error&) {
    return {};  // A session reports the fault.
  }
}

}  // namespace

void override_input_shapes(Program& program, const ShapesByName& shapes) {
  if (shapes.empty()) {
    return;
  }
  bool contradicts_model = false;
  bool changes_rank = false;
  for (const auto& [name, shape] : shapes) {
    const size_t position = input_position(program, name, ErrorKind::invalid_option);
    if (std::ranges::any_of(shape, [](int64_t dim) { return dim < Shape::open; })) {
      fail(ErrorKind::invalid_option, "the shape {} for input '{}' has a negative size", shape,
           name);
    }
    TensorInfo& input = program.inputs[position];
    if (!fits(shape, input)) {
      program.source.input_shapes[name] = shape;
      contradicts_model = true;
      changes_rank |= shape.rank() != input.shape.rank();
    }
    set_shape(input, shape);
    program.default_shapes[position] = with_defaults(shape, program.default_shapes[position]);
  }
  const OutputTypes types =
      std::ranges::all_of(program.inputs, has_fixed_shape) ? output_types(program) : OutputTypes();
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    TensorInfo& output = program.outputs[i];
    if (!types.empty()) {
      set_shape(output, types[i].shape);
    } else if (contradicts_model) {
      const bool has_rank = output.has_rank && !changes_rank;
      set_shape(output, filled(has_rank ? output.shape.rank() : 0, Shape::open));
      output.has_rank = has_rank;
    }
  }
}

std::vector<Shape> shapes_or_defaults(const Program& program, const ShapesByName& given) {
  std::vector<Shape> shapes = program.default_shapes;
  for (const auto& [name, shape] : given) {
    const size_t position = input_position(program, name, ErrorKind::invalid_input);
    if (!fits(shape, program.inputs[position])) {
      fail(ErrorKind::invalid_input, "input '{}' takes the shape {}, not {}", name,
           program.inputs[position].shape, shape);
    }
    shapes[position] = shape;
  }
  return shapes;
}

}  // namespace ulna
