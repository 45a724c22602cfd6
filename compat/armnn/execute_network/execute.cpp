#include "execute.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "../armnn_model.hpp"
#include "../backend_names.hpp"
#include "support/dot.hpp"
#include "support/file_guard.hpp"
#include "support/files.hpp"
#include "support/npy.hpp"
#include "support/text.hpp"
#include "support/values.hpp"

namespace ulna::compat {
namespace {

using namespace support;

constexpr std::string_view separators = " \t\r\n,:";

template <class Number>
std::vector<Number> parse_numbers(std::string_view text) {
  text = without_byte_order_mark(text);
  if (text.find('\0') != std::string_view::npos) {
    refuse("it is not UTF-8 text; save it as that, or as .npy");
  }
  std::vector<Number> numbers;
  for (size_t start = text.find_first_not_of(separators); start < text.size();) {
    const std::string_view word = text.substr(start, text.find_first_of(separators, start) - start);
    const auto [end, error] = std::from_chars(word.begin() + (word[0] == '+' ? 1 : 0), word.end(),
                                              numbers.emplace_back());
    if (error != std::errc() || end != word.end()) {
      refuse("'{}' is not a number", word.substr(0, 40));
    }
    start = text.find_first_not_of(separators, start + word.size());
  }
  return numbers;
}

/// The positions of these names, or of all the tensors if there is none.
std::vector<size_t> positions_of(const std::vector<std::string>& names,
                                 const std::vector<TensorInfo>& infos) {
  std::vector<std::string> known(infos.size());
  std::ranges::transform(infos, known.begin(), &TensorInfo::name);
  std::vector<size_t> positions;
  for (const std::string& name : names.empty() ? known : names) {
    positions.push_back(std::ranges::find(known, name) - known.begin());
    if (positions.back() == known.size()) {
      refuse("there is no tensor '{}' among: {}", name, join(known));
    }
  }
  return positions;
}

void check_count(const std::vector<std::string>& items, std::string_view flag, size_t count) {
  if (!items.empty() && items.size() != count) {
    refuse("{} has {} entries, for {} tensors", flag, items.size(), count);
  }
}

/// What `-w` writes starts with the tensor's name and a colon.
std::vector<Exact> read_numbers(const std::string& path, const TensorInfo& info, int64_t count) {
  const std::string contents = read_file(path);
  return about_file(path, [&] {
    refuse_failed_download(contents);
    std::string_view text = without_byte_order_mark(contents);
    text.remove_prefix(text.starts_with(info.name + ": ") ? info.name.size() : 0);
    std::vector<Exact> numbers = is_npy(contents)
                                     ? real_values<Exact>(decode_npy(contents), std::nullopt)
                                     : parse_numbers<Exact>(text);
    if (std::ssize(numbers) != count) {
      refuse("it has {} numbers, but '{}' has {}", numbers.size(), info.name, count);
    }
    return numbers;
  });
}

/// Its inputs have the shapes that `-s` gives.
Model read_model(const Job& job) {
  if (extension_of(job.model) == ".armnn") {
    if (!job.input_shapes.empty()) {
      refuse("a .armnn file has its shapes in every layer, so -s cannot change them");
    }
    return read_armnn_model(read_file(job.model));
  }
  ModelOptions options;
  if (!job.input_shapes.empty()) {
    // Only the names of the inputs are needed, so the weights can stay on the disk.
    const std::vector<TensorInfo> inputs = Model::from_file(job.model, {.map_file = true}).inputs();
    const std::vector<size_t> positions = positions_of(job.input_names, inputs);
    check_count(job.input_shapes, "-s", positions.size());
    for (size_t i = 0; i < positions.size(); ++i) {
      options.input_shapes[inputs[positions[i]].name] =
          Shape(parse_numbers<int64_t>(job.input_shapes[i]));
    }
  }
  return Model::from_file(job.model, options);
}

std::string drawing_path(const Job& job) {
  return std::filesystem::path(job.model).replace_extension(".dot");
}

void guard_files(const Job& job, const Model& model) {
  FileGuard guard;
  guard.reads(std::vector{job.model});
  guard.reads(model.files());
  guard.reads(job.input_files);
  guard.reads(job.expected_files);
  guard.reads(is_folder(job.plugin_folder) ? files_in(job.plugin_folder)
                                           : std::vector{job.plugin_folder});
  guard.writes(job.output_files);
  if (job.draws) {
    guard.writes(drawing_path(job));
  }
}

Shape shape_of(const TensorInfo& info) {
  Shape shape = info.shape;
  if (shape.rank() > 0 && shape[0] == Shape::open) {
    shape[0] = 1;
  }
  if (std::ranges::count(shape, Shape::open) > 0) {
    refuse("input '{}' is {}; give its shape with -s", info.name,
           type_text(info.dtype, info.shape));
  }
  return shape;
}

class Execution {
 public:
  explicit Execution(const Job& job) : job_(job) {
    const std::vector<size_t> positions = positions_of(job.input_names, model_.inputs());
    check_count(job.input_files, "-d", positions.size());
    check_count(job.output_files, "-w", outputs_.size());
    check_count(job.expected_files, "-C", outputs_.size());
    guard_files(job, model_);
    for (size_t i = 0; i < positions.size(); ++i) {
      read_input(model_.inputs()[positions[i]], i);
    }
  }

  void run() {
    Session session = load(job_.compute);
    Profile profile;
    std::optional<Results> results;
    double slowest = 0;
    for (int i = 0; i < job_.iterations; ++i) {
      const auto start = std::chrono::steady_clock::now();
      results = session.run(inputs_, {.profile = job_.profiles ? &profile : nullptr});
      const std::chrono::duration<double, std::milli> time =
          std::chrono::steady_clock::now() - start;
      print(format("Inference time: {:.3f} ms", time.count()));
      slowest = std::max(slowest, time.count());
    }
    if (results) {
      report(*results);
      compare(*results);
    }
    if (job_.profiles) {
      print(profile.chrome_trace());
    }
    if (job_.draws) {
      const std::string path = drawing_path(job_);
      write_file(path, dot_of(session.outline(), model_) + '\n');
      note("wrote " + path);
    }
    if (job_.threshold_ms > 0 && slowest > job_.threshold_ms) {
      refuse("a run took {:.3f} ms, past the threshold of {} ms", slowest, job_.threshold_ms);
    }
  }

 private:
  void read_input(const TensorInfo& info, size_t index) {
    const Shape shape = shape_of(info);
    const std::vector<Exact> numbers =
        job_.input_files.empty() ? std::vector<Exact>(shape.count())
                                 : read_numbers(job_.input_files[index], info, shape.count());
    const auto quantization = job_.quantizes_inputs ? info.quantization : std::nullopt;
    const Tensor tensor = tensor_of(numbers, info.dtype, shape, quantization);
    if (!is_float(info.dtype) && !quantization &&
        real_values<Exact>(tensor, std::nullopt) != numbers) {
      refuse("input '{}' is {}, which cannot hold the numbers given; -q quantises real values",
             info.name, to_string(info.dtype));
    }
    tensors_.push_back(tensor);
    inputs_.emplace_back(info.name, tensor);
  }

  /// As in Arm NN, a backend that is not here is passed over.
  Session load(const std::vector<std::string>& compute) const {
    SessionOptions options = job_.session;
    options.backends.clear();
    for (const std::string& name : compute) {
      const std::string backend = ulna_backend(name);
      if (backend == "cpu" || backend == "reference" || runtime_.device_spec().find(backend)) {
        options.backends.push_back(backend);
      } else {
        note(format("the backend {} is not here", name));
      }
    }
    if (options.backends.empty()) {
      refuse("none of the backends [{}] is here", join(compute));
    }
    return runtime_.load(model_, options);
  }

  std::vector<Exact> values_of(const Results& results, size_t position) const {
    const TensorInfo& info = model_.outputs()[position];
    return real_values<Exact>(results[position],
                              job_.dequantizes_outputs ? info.quantization : std::nullopt);
  }

  /// The same values, so that `-C` can read them back.
  Tensor array_of(const Results& results, size_t position) const {
    const Tensor& stored = results[position];
    if (!job_.dequantizes_outputs || !model_.outputs()[position].quantization) {
      return stored;
    }
    return tensor_of(values_of(results, position), DataType::float32, stored.shape(), std::nullopt);
  }

  void report(const Results& results) const {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      std::string line = model_.outputs()[outputs_[i]].name + ":";
      for (const Exact value : values_of(results, outputs_[i])) {
        const bool is_whole = value == std::trunc(value) && std::abs(value) < 0x1p64;
        line += is_whole ? format(" {:.0f}", value) : format(" {:.9g}", value);
      }
      if (!job_.is_quiet) {
        print(line);
      }
      if (!job_.output_files.empty()) {
        const bool as_npy = extension_of(job_.output_files[i]) == ".npy";
        write_file(job_.output_files[i],
                   as_npy ? encode_npy(array_of(results, outputs_[i])) : line + '\n');
      }
    }
  }

  void compare(const Results& results) const {
    for (size_t i = 0; i < job_.expected_files.size(); ++i) {
      const TensorInfo& info = model_.outputs()[outputs_[i]];
      const int64_t count = results[outputs_[i]].shape().count();
      print_error(results, outputs_[i], read_numbers(job_.expected_files[i], info, count));
    }
    if (!job_.other_compute.empty()) {
      // A model with state must have run as often.
      Session session = load({job_.other_compute});
      for (int i = 1; i < job_.iterations; ++i) {
        session.run(inputs_);
      }
      const Results other = session.run(inputs_);
      for (const size_t position : outputs_) {
        print_error(results, position, values_of(other, position));
      }
    }
  }

  void print_error(const Results& results, size_t position,
                   const std::vector<Exact>& expected) const {
    const std::vector<Exact> values = values_of(results, position);
    Exact sum = values.size() == expected.size() ? 0 : INFINITY;
    for (size_t i = 0; i < std::min(values.size(), expected.size()); ++i) {
      sum += std::pow(values[i] - expected[i], 2);
    }
    print(format("Root mean square error of {}: {:.3g}", model_.outputs()[position].name,
                 std::sqrt(sum / std::max<size_t>(values.size(), 1))));
  }

  static RuntimeOptions runtime_options(const Job& job) {
    RuntimeOptions options;
    if (!job.plugin_folder.empty()) {
      options.plugins = {job.plugin_folder};
    }
    options.log = [](LogLevel level, std::string_view message) {
      if (level == LogLevel::warning) {
        note(message);
      }
    };
    return options;
  }

  const Job& job_;
  Runtime runtime_{runtime_options(job_)};
  Model model_ = read_model(job_);
  std::vector<size_t> outputs_ = positions_of(job_.output_names, model_.outputs());
  /// They own what the inputs point to.
  std::vector<Tensor> tensors_;
  std::vector<Input> inputs_;
};

}  // namespace

void execute(const Job& job) { Execution(job).run(); }

}  // namespace ulna::compat
