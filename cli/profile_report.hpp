#pragma once

// What `bench --profile` adds.

#include "measurements.hpp"
#include "support/json.hpp"

namespace ulna::cli {

/// The slowest layers, the sum for each operator, and then every layer in the order of the run.
void print_profile(const Measurements& measured);

/// An object with "operators" and "profile".
support::Json profile_json(const Measurements& measured);

}  // namespace ulna::cli
