#pragma once

#include <nanobind/nanobind.h>

namespace ulna::python {

/// Adds what ulna/_builder.py needs.
void bind_builder(nanobind::module_& module);

}  // namespace ulna::python
