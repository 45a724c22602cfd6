#pragma once

#include <map>
#include <string>
#include <vector>

#include <ulna/ulna.hpp>

#include "options.hpp"

namespace ulna::cli {

/// Its warnings go to stderr.
Runtime start_runtime(RuntimeOptions options);

Model read_model(const ModelJob& job);

/// Loads the model on the job's device. Tuning shows its progress.
Session load_session(const ModelJob& job, const Model& model);

/// Where the model's metadata is damaged, it says so and goes on without.
Metadata metadata_of(const Model& model);

/// Has the session plan for the job's shapes, if it gives any. That takes a run.
void plan_for_inputs(Session& session, const ModelJob& job, const Model& model);

std::map<std::string, int> layers_by_backend(const std::vector<Placement>& placements);

}  // namespace ulna::cli
