#include <filesystem>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "session.hpp"
#include "support/json.hpp"
#include "using_support.hpp"

namespace ulna::cli {

void convert(const ConvertFlags& flags) {
  const ModelJob& job = flags.job;
  const std::string path =
      flags.output.empty() ? std::filesystem::path(job.model).replace_extension(".ulna").string()
                           : flags.output;
  const Model model = read_model(job);
  if (flags.portable) {
    model.save(path);
  } else {
    Session session = load_session(job, model);
    plan_for_inputs(session, job, model);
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
