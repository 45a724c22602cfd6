// Runs one session from a thread and through the queue at once, and cancels a run.

#include <algorithm>
#include <iostream>

#include <ulna/ulna.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: run_concurrently examples/digits/digits.onnx\n";
    return 2;
  }
  const ulna::Runtime runtime({.async_threads = 2});
  ulna::Session session = runtime.load(ulna::Model::from_file(argv[1]));
  ulna::Tensor image(ulna::DataType::float32, {1, 1, 28, 28});
  std::ranges::fill(image.values<float>(), 0.0F);

  auto on_a_thread = std::async(std::launch::async, [&] {
    return session.run({{"image", image}});
  });
  auto queued = session.run_async({{"image", image}}, {.priority = ulna::Priority::high});
  std::cout << on_a_thread.get().size() + queued.get().size() << " results\n";

  std::stop_source stop;
  stop.request_stop();
  try {
    session.run_async({{"image", image}}, {.stop = stop.get_token()}).get();
  } catch (const ulna::Error& error) {
    std::cout << error.what() << '\n';
  }
} catch (const ulna::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
