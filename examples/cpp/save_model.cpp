// Saves a model with its packed weights, as digits.ulna in the current folder, and opens that.

#include <algorithm>
#include <iostream>

#include <ulna/ulna.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: save_model examples/digits/digits.onnx\n";
    return 2;
  }
  const ulna::Runtime runtime;
  ulna::Session session = runtime.load(ulna::Model::from_file(argv[1]));

  // A model with open dimensions has nothing prepared before its first run.
  ulna::Tensor image(ulna::DataType::float32, {1, 1, 28, 28});
  std::ranges::fill(image.values<float>(), 0.0F);
  session.run({{"image", image}});
  session.save("digits.ulna");

  ulna::Session saved = runtime.load(ulna::Model::from_file("digits.ulna"));
  std::cout << ulna::to_string(saved.run({{"image", image}})[0].shape()) << '\n';
} catch (const ulna::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
