// Prints what Ulna logs, the shape of each layer's result, and the time of each step.

#include <algorithm>
#include <iostream>

#include <ulna/ulna.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: look_inside examples/digits/digits.onnx\n";
    return 2;
  }
  const auto print_message = [](ulna::LogLevel, std::string_view message) {
    std::cout << message << '\n';
  };
  const auto print_shape = [](const ulna::LayerOutput& output) {
    std::cout << output.layer << " gives " << ulna::to_string(output.tensor.shape) << '\n';
  };
  const ulna::Runtime runtime({.log = print_message});
  const ulna::Model model = ulna::Model::from_file(argv[1]);
  ulna::Tensor image(ulna::DataType::float32, {1, 1, 28, 28});
  std::ranges::fill(image.values<float>(), 0.0F);

  runtime.load(model, {.on_layer_output = print_shape}).run({{"image", image}});

  ulna::Profile profile;
  runtime.load(model).run({{"image", image}}, {.profile = &profile});
  for (const ulna::ProfileEvent& event : profile.events) {
    std::cout << event.layer << " took " << event.duration.count() << " ns\n";
  }
} catch (const ulna::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
