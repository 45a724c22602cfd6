#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "inputs.hpp"
#include "session.hpp"
#include "support/json.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

struct Verdict {
  std::vector<Placement> placements;
  /// Why it was only planned, and not run.
  std::string untried;
  std::optional<Error> refusal;
};

Verdict examine(const ModelJob& job, const Model& model) {
  Verdict verdict;
  try {
    Session session = load_session(job, model);
    try {
      // Layers behind a run-time shape or branch are planned only when a run reaches them.
      session.run(Inputs(model.inputs(), metadata_of(model), job.inputs, Missing::make_up).list());
    } catch (const Error& error) {
      const bool is_made_up = job.inputs.files.empty() && job.inputs.shapes.empty();
      if (error.kind() != ErrorKind::invalid_input || !is_made_up) {
        throw;
      }
      verdict.untried = error.what();
    }
    verdict.placements = session.placement();
  } catch (const Error& error) {
    verdict.refusal = error;
  }
  return verdict;
}

std::span<const Blocker> blockers_of(const Verdict& verdict) {
  return verdict.refusal ? verdict.refusal->blockers() : std::span<const Blocker>();
}

void print_verdict(const Verdict& verdict) {
  print_row("runs", verdict.refusal ? "no" : (verdict.untried.empty() ? "yes" : "probably"));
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

Json to_json(const Verdict& verdict) {
  Json report{{"runs", !verdict.refusal},
              {"tried", !verdict.refusal && verdict.untried.empty()},
              {"layers", layers_by_backend(verdict.placements)},
              {"fallbacks", Json::array()},
              {"blockers", Json::array()}};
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
  const Verdict verdict = examine(job, read_model(job));
  if (job.json) {
    print_json(to_json(verdict));
  } else {
    print_verdict(verdict);
  }
  if (verdict.refusal) {
    throw Error(*verdict.refusal);
  }
}

}  // namespace ulna::cli
