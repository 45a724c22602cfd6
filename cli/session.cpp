#include "session.hpp"

#include "feedback.hpp"
#include "inputs.hpp"
#include "support/files.hpp"
#include "support/progress.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

bool plans_without_a_run(const Session& session) {
  try {
    session.placement();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// For a fed-back input --shape gives the first shape, from which a cache must be free to grow.
ShapesByName declared_shapes(const InputOptions& options, const Model& model) {
  ShapesByName shapes = shapes_by_name(options.shapes, model.inputs());
  const Feedback feedback(options.feedback, model);
  for (const TensorInfo& input : model.inputs()) {
    if (!shapes.contains(input.name) || !feedback.feeds(input.name)) {
      continue;
    }
    Shape& shape = shapes.at(input.name);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (!input.has_rank || (axis < input.shape.rank() && input.shape[axis] == Shape::open)) {
        shape[axis] = Shape::open;
      }
    }
  }
  return shapes;
}

}  // namespace

Runtime start_runtime(RuntimeOptions options,
                      const std::function<void(std::string_view)>& on_info) {
  options.log = [on_info](LogLevel level, std::string_view message) {
    if (level == LogLevel::warning) {
      note(format("warning: {}", message));
    } else if (on_info) {
      on_info(message);
    }
  };
  return Runtime(options);
}

Model read_model(const ModelJob& job) {
  ModelOptions options = job.reading;
  if (!job.inputs.shapes.empty()) {
    // Only the names of the inputs are needed, so the weights can stay on the disk.
    ModelOptions glance = options;
    glance.map_file = true;
    options.input_shapes = declared_shapes(job.inputs, Model::from_file(job.model, glance));
  }
  return Model::from_file(job.model, options);
}

FileGuard guard_inputs(const ModelJob& job, const Model& model) {
  FileGuard guard;
  guard.reads(model.files());
  std::vector<std::string> paths = job.runtime.plugins;
  for (const std::string& argument : job.inputs.files) {
    paths.push_back(file_in(argument, model.inputs()));
  }
  for (const std::string& path : paths) {
    guard.reads(is_folder(path) ? files_in(path) : std::vector{path});
  }
  return guard;
}

Session load_session(const ModelJob& job, const Model& model) {
  SessionOptions options = job.session;
  options.feedback = Feedback(job.inputs.feedback, model).pairs();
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
  if (job.inputs.shapes.empty() && plans_without_a_run(session)) {
    return;
  }
  Inputs inputs(model, {}, job.inputs, Missing::make_up);
  inputs.first_run([&] { session.run(inputs.list()); });
}

std::map<std::string, int> layers_by_backend(const std::vector<Placement>& placements) {
  std::map<std::string, int> counts;
  for (const Placement& placement : placements) {
    ++counts[placement.backend];
  }
  return counts;
}

}  // namespace ulna::cli
