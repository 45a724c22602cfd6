// Times a decoder that makes tokens on the opencl backend. gpu_language.py drives it.
//
//   ulna_gpu_tokens MODEL PROMPT TOKENS [--fp16] [--kernels] [--logits FILE]
//
// The model has the inputs and outputs that onnxruntime-genai's builder gives it. After a prompt of
// so many tokens, it takes the likeliest each time, on the host. It prints its times and the text
// as JSON, or with --kernels each kernel's time for one more token. FILE gets the last token's
// logits.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <numeric>

#include <ulna/opencl.hpp>
#include <ulna/ulna.hpp>

#include "base/error.hpp"
#include "support/file_guard.hpp"

namespace ulna {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::string_view past_prefix = "past_key_values";

struct Request {
  std::string model;
  int64_t prompt;
  int64_t tokens;
  Precision precision = Precision::fp32;
  bool by_kernel = false;
  std::string logits{};
};

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

Session load(const Model& model, const Runtime& runtime, Precision precision) {
  SessionOptions options{.backends = {"opencl"}, .threads = 1, .fallback = false};
  options.precision = precision;
  for (const TensorInfo& input : model.inputs()) {
    if (input.name.starts_with(past_prefix)) {
      options.feedback["present" + input.name.substr(past_prefix.size())] = input.name;
    }
  }
  return runtime.load(model, options);
}

/// The index of the highest. std::max_element takes a tenth of a token's time, so most stretches
/// are passed over by a loop that compilers vectorise.
int64_t likeliest(std::span<const float> logits) {
  constexpr ptrdiff_t stretch = 64;
  auto best = logits.begin();
  auto rest = best;
  for (; logits.end() - rest >= stretch; rest += stretch) {
    int higher = 0;
    for (ptrdiff_t i = 0; i < stretch; ++i) {
      higher += rest[i] > *best ? 1 : 0;
    }
    best = higher > 0 ? std::max_element(rest, rest + stretch) : best;
  }
  for (; rest != logits.end(); ++rest) {
    best = *rest > *best ? rest : best;
  }
  return best - logits.begin();
}

/// One text, from empty caches.
class Text {
 public:
  Text(Session& session, int64_t prompt) : session_(session), tokens_(prompt) {
    std::iota(tokens_.begin(), tokens_.end(), 1);
    std::vector<Tensor> caches;
    std::vector<Input> inputs;
    for (const TensorInfo& input : session.inputs()) {
      if (input.name.starts_with(past_prefix)) {
        const Shape empty{1, input.shape[1], 0, input.shape[3]};
        inputs.emplace_back(input.name, caches.emplace_back(input.dtype, empty));
      }
    }
    read(prompt, inputs, {});
  }

  void go_on(const RunOptions& options = {}) { read(1, {}, options); }

  const std::vector<int64_t>& tokens() const { return tokens_; }
  std::span<const float> logits() const { return logits_.values<float>().last(logits_.shape()[2]); }

 private:
  void read(int64_t count, std::vector<Input> inputs, const RunOptions& options) {
    const int64_t total = std::ssize(tokens_);
    mask_.resize(total, 1);
    inputs.emplace_back("input_ids",
                        TensorView(DataType::int64, {1, count}, &tokens_[total - count]));
    inputs.emplace_back("attention_mask", TensorView(DataType::int64, {1, total}, mask_.data()));
    logits_ = session_.run(inputs, options)[0];
    tokens_.push_back(likeliest(logits()));
  }

  Session& session_;
  std::vector<int64_t> tokens_;
  std::vector<int64_t> mask_;
  Tensor logits_;
};

void print_kernels(Text& text) {
  Profile profile;
  text.go_on({.profile = &profile});
  for (const ProfileEvent& event : profile.events) {
    std::printf("%8.1f  %s | %s\n",
                std::chrono::duration<double, std::micro>(event.duration).count(),
                event.kernel.c_str(), event.layer.c_str());
  }
}

void time_tokens(const Request& request) {
  const opencl::Context context;
  const Runtime runtime({.opencl_context = &context});
  const auto began = Clock::now();
  const Model model = Model::from_file(request.model);
  support::FileGuard guard;
  guard.reads(model.files());
  if (!request.logits.empty()) {
    guard.writes(request.logits);
  }
  Session session = load(model, runtime, request.precision);
  std::optional<Text> text(std::in_place, session, request.prompt);
  const double first_result = milliseconds_since(began);
  text->go_on();
  const double second_result = milliseconds_since(began);

  // The first text makes the plans, and warms the device's clocks up.
  std::array<double, 6> prompt_times{};
  std::array<double, 6> token_times{};
  for (size_t round = 0; round < token_times.size(); ++round) {
    auto start = Clock::now();
    text.emplace(session, request.prompt);
    prompt_times[round] = milliseconds_since(start);
    start = Clock::now();
    for (int64_t token = 0; token < request.tokens; ++token) {
      text->go_on();
    }
    token_times[round] = milliseconds_since(start) / static_cast<double>(request.tokens);
  }
  if (request.by_kernel) {
    return print_kernels(*text);
  }
  const auto median_of_later = [](std::span<double> times) {
    std::ranges::sort(times.subspan(1));
    return times[times.size() / 2];
  };
  if (const auto bytes = std::as_bytes(text->logits()); !request.logits.empty()) {
    std::ofstream(request.logits)
        .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }
  std::printf(R"({"device": "%s", "first_result_ms": %.0f, "second_result_ms": %.0f, )"
              R"("prompt_ms": %.3f, "token_ms": %.4f, "text": [%s]})"
              "\n",
              runtime.device_spec().find("opencl")->device.c_str(), first_result, second_result,
              median_of_later(prompt_times), median_of_later(token_times),
              join(text->tokens()).c_str());
}

std::optional<Request> parse_request(std::span<char*> arguments) {
  if (arguments.size() < 3) {
    return std::nullopt;
  }
  Request request{arguments[0], std::stoll(arguments[1]), std::stoll(arguments[2])};
  for (size_t i = 3; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (argument == "--fp16") {
      request.precision = Precision::fp16;
    } else if (argument == "--kernels") {
      request.by_kernel = true;
    } else if (argument == "--logits" && i + 1 < arguments.size()) {
      request.logits = arguments[++i];
    } else {
      return std::nullopt;
    }
  }
  return request.prompt > 0 && request.tokens > 0 ? std::optional(request) : std::nullopt;
}

}  // namespace
}  // namespace ulna

int main(int argc, char** argv) {
  try {
    const std::optional<ulna::Request> request = ulna::parse_request({argv + 1, argv + argc});
    if (!request) {
      std::fputs(
          "usage: ulna_gpu_tokens MODEL PROMPT TOKENS [--fp16] [--kernels] [--logits FILE]\n",
          stderr);
      return 2;
    }
    ulna::time_tokens(*request);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
