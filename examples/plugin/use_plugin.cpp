// Runs a model on the sample plug-in, with the CPU for what it leaves: use_plugin libdense.so MODEL

#include <algorithm>
#include <iostream>

#include <ulna/ulna.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: use_plugin libdense.so examples/digits/digits.onnx\n";
    return 2;
  }
  const ulna::Runtime runtime({.plugins = {argv[1]}});
  const ulna::Model model = ulna::Model::from_file(argv[2]);
  ulna::Session session = runtime.load(model, {.backends = {"dense", "cpu"}});

  ulna::Tensor image(ulna::DataType::float32, {1, 1, 28, 28});
  std::ranges::fill(image.values<float>(), 0.0F);
  session.run({{"image", image}});

  for (const ulna::Placement& placement : session.placement()) {
    std::cout << placement.op << " runs on " << placement.backend << '\n';
  }
} catch (const ulna::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
