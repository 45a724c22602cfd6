#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ulna/ulna.hpp>

#include "options.hpp"
#include "support/file_guard.hpp"

namespace ulna::cli {

/// Its warnings go to stderr, and its other messages to `on_info`.
Runtime start_runtime(RuntimeOptions options,
                      const std::function<void(std::string_view)>& on_info = {});

/// Its inputs have the shapes that --shape gives, but open dimensions of a fed-back one stay open.
Model read_model(const ModelJob& job);

/// A guard that knows what the job reads: the model, its external data, inputs and plug-ins.
support::FileGuard guard_inputs(const ModelJob& job, const Model& model);

/// Loads the model on the job's device. Tuning shows its progress.
Session load_session(const ModelJob& job, const Model& model);

/// Where the model's metadata is damaged, it says so and goes on without.
Metadata metadata_of(const Model& model);

/// Has the session plan for the job's shapes, or else for the default sizes of open dimensions, or
/// else for guessed ones. It may run the model, and throw a FailedGuess.
void plan_for_inputs(Session& session, const ModelJob& job, const Model& model);

std::map<std::string, int> layers_by_backend(const std::vector<Placement>& placements);

}  // namespace ulna::cli
