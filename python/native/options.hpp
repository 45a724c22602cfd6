#pragma once

// Options and attributes from the checked values that ulna/_options.py makes.

#include <nanobind/nanobind.h>

#include <ulna/ulna.hpp>

namespace ulna::python {

namespace nb = nanobind;

std::string bytes_in(nb::handle bytes);
Shape shape_in(nb::handle dims);
DataType dtype_in(nb::handle dtype);
std::optional<Quantization> quantization_in(nb::handle record);
AttributeMap attributes_in(const nb::dict& attributes);

ModelOptions model_options_in(const nb::dict& options);
SessionOptions session_options_in(const nb::dict& options);

}  // namespace ulna::python
