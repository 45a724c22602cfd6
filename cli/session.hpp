#pragma once

#include <ulna/session.hpp>

#include "options.hpp"

namespace ulna::cli {

/// Loads the job's model on its device. Tuning shows its progress on stderr.
Session load_session(const ModelJob& job);

}  // namespace ulna::cli
