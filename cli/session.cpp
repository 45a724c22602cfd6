#include "session.hpp"

#include "inputs.hpp"
#include "support/progress.hpp"
#include "using_support.hpp"

namespace ulna::cli {

Runtime start_runtime(RuntimeOptions options) {
  options.log = [](LogLevel level, std::string_view message) {
    if (level == LogLevel::warning) {
      note(format("warning: {}", message));
    }
  };
  return Runtime(options);
}

Model read_model(const ModelJob& job) { return Model::from_file(job.model, job.reading); }

Session load_session(const ModelJob& job, const Model& model) {
  SessionOptions options = job.session;
  options.tuning_progress = [](size_t done, size_t total) { show_progress("tuning", done, total); };
  return start_runtime(job.runtime).load(model, options);
}

Metadata metadata_of(const Model& model) {
  try {
    return model.metadata();
  } catch (const Error& error) {
    note(format("warning: {}", error.what()));
    return {};
  }
}

void plan_for_inputs(Session& session, const ModelJob& job, const Model& model) {
  if (!job.inputs.shapes.empty()) {
    session.run(Inputs(model.inputs(), metadata_of(model), job.inputs, Missing::make_up).list());
  }
}

std::map<std::string, int> layers_by_backend(const std::vector<Placement>& placements) {
  std::map<std::string, int> counts;
  for (const Placement& placement : placements) {
    ++counts[placement.backend];
  }
  return counts;
}

}  // namespace ulna::cli
