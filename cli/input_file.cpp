#include "input_file.hpp"

#include <algorithm>
#include <functional>

#include "picture_input.hpp"
#include "support/files.hpp"
#include "support/npy.hpp"
#include "support/values.hpp"
#include "using_support.hpp"
#include "wav.hpp"

namespace ulna::cli {
namespace {

/// What nearly all speech and sound models are trained on.
constexpr int64_t usual_sample_rate = 16000;

bool lacks_batch_axis(const Shape& shape, const TensorInfo& input) {
  return input.shape.rank() == shape.rank() + 1 &&
         (input.shape[0] == 1 || input.shape[0] == Shape::open);
}

Tensor with_batch_axis(const Tensor& tensor) {
  Shape shape{1};
  for (const int64_t dim : tensor.shape()) {
    shape.push_back(dim);
  }
  Tensor batch(tensor.dtype(), shape);
  std::copy_n(static_cast<const char*>(tensor.data()), tensor.byte_size(),
              static_cast<char*>(batch.data()));
  return batch;
}

Tensor read_array(const std::string& path, std::string_view contents, const TensorInfo& input) {
  Tensor tensor = decode_npy(contents);
  if (lacks_batch_axis(tensor.shape(), input)) {
    tensor = with_batch_axis(tensor);
    note(format("{}: added a batch axis, giving {}", path, to_string(tensor.shape())));
  }
  check_shape(input, tensor.shape());
  return tensor;
}

/// One open dimension follows from the size.
Tensor read_raw(std::string_view contents, const TensorInfo& input) {
  TensorType type{input.dtype, input.shape};
  const auto open_count = std::count(type.shape.begin(), type.shape.end(), Shape::open);
  if (!input.has_rank || open_count > 1) {
    refuse("a raw file does not say its shape; give it with --shape {}=DIMxDIMx...", input.name);
  }
  if (open_count == 1) {
    const auto* open = std::find(type.shape.begin(), type.shape.end(), Shape::open);
    int64_t& dim = type.shape[static_cast<int>(open - type.shape.begin())];
    dim = 1;
    dim = static_cast<int64_t>(contents.size() / std::max<size_t>(type.byte_size(), 1));
  }
  // A model that takes bytes may well be meant to read a web page.
  if (contents.size() != type.byte_size() || size_of(input.dtype) > 1) {
    refuse_failed_download(contents);
  }
  if (contents.size() != type.byte_size()) {
    refuse("the file has {} bytes, which is not the size of input '{}', {}", contents.size(),
           input.name, type_text(input));
  }
  Tensor tensor(type.dtype, type.shape);
  contents.copy(static_cast<char*>(tensor.data()), contents.size());
  return tensor;
}

/// The flags come first. Plain integers are taken to be pixels, whatever the metadata says.
Normalization normalization_for(const TensorInfo& input, const Metadata& metadata,
                                const Normalization& given, Picture& picture) {
  const auto stated = metadata.normalization.find(input.name);
  if (!given.mean.empty() || !given.scale.empty() || stated == metadata.normalization.end() ||
      !(is_float(input.dtype) || input.quantization)) {
    return given;
  }
  const auto& [mean, deviation] = stated->second;
  Normalization result{{mean.begin(), mean.end()}, {}};
  for (const float value : deviation) {
    result.scale.push_back(1.0 / value);
  }
  picture.history.emplace_back("normalised as the model's metadata says");
  return result;
}

void check_sample_rate(int64_t rate, const TensorInfo& input, const Metadata& metadata,
                       std::optional<int64_t> wanted) {
  if (const auto stated = metadata.sample_rates.find(input.name);
      !wanted && stated != metadata.sample_rates.end() && stated->second > 0) {
    wanted = stated->second;
  }
  if (wanted && rate != *wanted) {
    refuse("its sample rate is {} Hz, but the model takes {} Hz; resample the file", rate, *wanted);
  }
  if (!wanted && rate != usual_sample_rate) {
    refuse(
        "its sample rate is {0} Hz, and the model does not state its own; most take {1} Hz. "
        "Resample the file, or if the model takes this rate, give --sample-rate {0}",
        rate, usual_sample_rate);
  }
}

/// The input's one long axis holds the samples. With two open axes, the first is the batch.
Shape waveform_shape(const TensorInfo& input, int64_t sample_count) {
  Shape shape = input.shape;
  const auto long_axes = [&] {
    return shape.rank() - std::count(shape.begin(), shape.end(), int64_t{1});
  };
  if (long_axes() > 1 && shape[0] == Shape::open) {
    shape[0] = 1;
  }
  if (long_axes() != 1 || !(is_float(input.dtype) || input.dtype == DataType::int16)) {
    refuse(
        "input '{}' is {}, but a waveform needs one long axis of floats or int16; the model "
        "probably takes features, such as a spectrogram, which you can give as a .npy file",
        input.name, type_text(input));
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = shape[axis] == Shape::open ? sample_count : shape[axis];
  }
  return shape;
}

Tensor fit_sound(const std::string& path, Sound sound, const TensorInfo& input) {
  const int64_t count = std::ssize(sound.samples);
  const Shape shape = waveform_shape(input, count);
  std::vector<std::string> history{format("{} samples at {} Hz", count, sound.sample_rate)};
  if (sound.channels > 1) {
    history.push_back(format("{} channels mixed into one", sound.channels));
  }
  if (shape.count() != count) {
    history.push_back(
        format("{} to {}", shape.count() < count ? "cut" : "padded with silence", shape.count()));
  }
  sound.samples.resize(shape.count());
  note(format("{}: {}; given to '{}' as {}", path, join(history, "; "), input.name,
              type_text(input.dtype, shape)));
  const Quantization as_pcm{{1.0F / 32768}, {0}};
  return tensor_of(
      sound.samples, input.dtype, shape,
      is_float(input.dtype) ? std::nullopt : std::optional(input.quantization.value_or(as_pcm)));
}

bool looks_like_input(const std::string& path) {
  constexpr std::string_view extensions[] = {".jpg", ".jpeg", ".png", ".bmp", ".npy", ".wav"};
  return is_raw(path) ||
         std::count(std::begin(extensions), std::end(extensions), extension_of(path)) > 0;
}

}  // namespace

bool is_raw(const std::string& path) {
  return extension_of(path) == ".raw" || extension_of(path) == ".bin";
}

std::vector<std::string> inputs_in(const std::string& folder) {
  std::vector<std::string> paths = files_in(folder);
  const size_t others = std::erase_if(paths, std::not_fn(looks_like_input));
  if (paths.empty()) {
    refuse("{} has no JPEG, PNG, BMP, WAV, .npy, .raw or .bin file", folder);
  }
  if (others > 0) {
    note(format("{}: passed over {} of another kind", folder,
                others == 1 ? "1 file" : format("{} files", others)));
  }
  return paths;
}

void check_shape(const TensorInfo& input, const Shape& shape) {
  const auto agrees = [](int64_t wanted, int64_t dim) {
    return wanted == Shape::open || wanted == dim;
  };
  if (input.has_rank &&
      !std::equal(input.shape.begin(), input.shape.end(), shape.begin(), shape.end(), agrees)) {
    refuse("input '{}' takes the shape {}, not {}", input.name, shape_text(input),
           to_string(shape));
  }
}

Tensor read_input(const std::string& path, std::string_view contents, const TensorInfo& input,
                  const Metadata& metadata, const InputOptions& options) {
  if (is_npy(contents)) {
    return read_array(path, contents, input);
  }
  if (is_raw(path)) {
    return read_raw(contents, input);
  }
  if (is_wav(contents)) {
    Sound sound = decode_wav(contents);
    check_sample_rate(sound.sample_rate, input, metadata, options.sample_rate);
    return fit_sound(path, std::move(sound), input);
  }
  if (!is_picture(contents)) {
    refuse_failed_download(contents);
    refuse(
        "the file is {}; an input is a .npy array, a JPEG, PNG or BMP picture, a WAV sound, or "
        "bare elements in a file named .raw or .bin",
        contents.empty() ? "empty" : "of an unknown kind");
  }
  Picture picture = decode_picture(contents);
  const Normalization normalization =
      normalization_for(input, metadata, options.normalization, picture);
  Tensor tensor = fit_picture(picture, input, normalization);
  note(format("{}: {}", path, join(picture.history, "; ")));
  return tensor;
}

}  // namespace ulna::cli
