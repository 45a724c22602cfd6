#pragma once

#include <memory>

#include "backends/backend.hpp"

namespace ulna {

/// Runs every op by its plain evaluation, on one thread.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace ulna
