#include <algorithm>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "inputs.hpp"
#include "nans.hpp"
#include "session.hpp"
#include "support/json.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

struct Verdict {
  std::vector<Placement> placements;
  /// Why it was only loaded, and not run.
  std::string untried;
  std::optional<Error> refusal;
  /// In the model's order, if it ran.
  std::vector<Tensor> outputs;
  std::optional<NanSource> nan_source;
};

/// What the default sizes give, if they give anything.
std::vector<Placement> placement_without_a_run(const Session& session) {
  try {
    return session.placement();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_input && error.kind() != ErrorKind::limit) {
      throw;
    }
    return {};
  }
}

Verdict examine(const ModelJob& job, const Model& model) {
  // A file that cannot be read says nothing about the model.
  Inputs inputs(model, metadata_of(model), job.inputs, Missing::make_up);
  Verdict verdict;
  try {
    Session session = load_session(job, model);
    try {
      // Layers behind a run-time shape or branch are planned only when a run reaches them.
      inputs.first_run([&] {
        const Results results = session.run(inputs.list());
        verdict.outputs.assign(results.begin(), results.end());
      });
      verdict.placements = session.placement();
    } catch (const FailedGuess& guess) {
      verdict.untried = guess.what();
      verdict.placements = placement_without_a_run(session);
    }
  } catch (const Error& error) {
    verdict.refusal = error;
  }
  if (std::ranges::any_of(verdict.outputs, count_nans)) {
    verdict.nan_source.emplace(inputs, run_by_layer(job, model, inputs));
  }
  return verdict;
}

std::string_view answer_of(const Verdict& verdict) {
  if (verdict.refusal) {
    return "no";
  }
  if (!verdict.untried.empty()) {
    return "probably";
  }
  return verdict.nan_source ? "yes, but it gives NaN" : "yes";
}

std::span<const Blocker> blockers_of(const Verdict& verdict) {
  return verdict.refusal ? verdict.refusal->blockers() : std::span<const Blocker>();
}

void print_verdict(const Verdict& verdict, const std::vector<TensorInfo>& infos) {
  print_row("runs", answer_of(verdict));
  for (size_t i = 0; i < verdict.outputs.size(); ++i) {
    if (const int64_t nans = count_nans(verdict.outputs[i]); nans > 0) {
      print_row("NaN", nans_text(infos[i].name, nans, verdict.outputs[i].shape().count()));
    }
  }
  if (verdict.nan_source) {
    verdict.nan_source->print();
  }
  if (!verdict.untried.empty()) {
    print_row("not tried", verdict.untried);
  }
  for (const auto& [backend, count] : layers_by_backend(verdict.placements)) {
    print_row("layers", format("{} on {}", count, backend));
  }
  for (const auto& [layer, op, backend, reason] : verdict.placements) {
    if (!reason.empty()) {
      print_row("fallback", format("'{}' ({}) runs on {}; {}", layer, op, backend, reason));
    }
  }
  for (const auto& [layer, op, reason] : blockers_of(verdict)) {
    print_row("blocker", format("'{}' ({}): {}", layer, op, reason));
  }
}

Json to_json(const Verdict& verdict, const std::vector<TensorInfo>& infos) {
  Json report{{"runs", !verdict.refusal},
              {"tried", !verdict.refusal && verdict.untried.empty()},
              {"layers", layers_by_backend(verdict.placements)},
              {"fallbacks", Json::array()},
              {"blockers", Json::array()},
              {"outputs", Json::array()}};
  for (size_t i = 0; i < verdict.outputs.size(); ++i) {
    report["outputs"].push_back(tensor_json(infos[i].name, verdict.outputs[i]));
    report["outputs"].back()["nan_count"] = count_nans(verdict.outputs[i]);
  }
  NanSource::add_to(report, verdict.nan_source);
  if (!verdict.untried.empty()) {
    report["not_tried"] = verdict.untried;
  }
  for (const auto& [layer, op, backend, reason] : verdict.placements) {
    if (!reason.empty()) {
      report["fallbacks"].push_back(
          {{"layer", layer}, {"op", op}, {"backend", backend}, {"reason", reason}});
    }
  }
  for (const auto& [layer, op, reason] : blockers_of(verdict)) {
    report["blockers"].push_back({{"layer", layer}, {"op", op}, {"reason", reason}});
  }
  if (verdict.refusal) {
    report["error"] = verdict.refusal->what();
  }
  return report;
}

}  // namespace

void check(const ModelJob& job) {
  const Model model = read_model(job);
  const std::vector<TensorInfo> infos = Feedback(job.inputs.feedback, model).outputs();
  const Verdict verdict = examine(job, model);
  if (job.json) {
    print_json(to_json(verdict, infos));
  } else {
    print_verdict(verdict, infos);
  }
  if (verdict.refusal) {
    throw Error(*verdict.refusal);
  }
}

}  // namespace ulna::cli
