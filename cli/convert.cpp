#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "guesses.hpp"
#include "session.hpp"
#include "support/json.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

bool is_saved_model(const std::string& path) {
  constexpr std::string_view magic = "\x89ULNA";
  std::string start(magic.size(), '\0');
  return std::ifstream(path).read(start.data(), std::ssize(start)) && start == magic;
}

/// A .ulna file holds its whole model, so nothing is lost when it is prepared again in its place.
bool prepares_again(const std::string& model, const std::string& output) {
  std::error_code is_missing;
  return std::filesystem::equivalent(model, output, is_missing) && is_saved_model(model);
}

}  // namespace

void convert(const ConvertFlags& flags) {
  const ModelJob& job = flags.job;
  const std::string path =
      flags.output.empty() ? std::filesystem::path(job.model).replace_extension(".ulna").string()
                           : flags.output;
  const Model model = read_model(job);
  if (!prepares_again(job.model, path)) {
    guard_inputs(job, model).writes(path);
  }
  if (flags.portable) {
    model.save(path);
  } else {
    Session session = load_session(job, model);
    try {
      plan_for_inputs(session, job, model);
    } catch (const FailedGuess& guess) {
      note(format("warning: the model is saved, but not fully prepared: {}", guess.what()));
    }
    session.save(path);
  }
  const size_t bytes = std::filesystem::file_size(path);
  if (job.json) {
    print_json({{"file", path}, {"bytes", bytes}});
  } else {
    print(format("wrote {} ({})", path, bytes_text(bytes)));
  }
}

}  // namespace ulna::cli
