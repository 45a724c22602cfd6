#pragma once

#include <memory>

#include "backends/common/backend.hpp"
#include "backends/cpu/isa.hpp"

namespace ulna::cpu {

/// Vectorised, threaded kernels on the host's processor, which must have the instruction set.
std::unique_ptr<Backend> make_backend(Isa isa = chosen_isa());

}  // namespace ulna::cpu
