// Writes a small network by hand, and runs it.

#include <iostream>

#include <ulna/ulna.hpp>

int main() try {
  const float edge_filter[] = {-1, 1};

  ulna::GraphBuilder graph;
  const auto image = graph.input("image", {ulna::DataType::float32, {1, 1, 4, 1}});
  const auto edges = graph.conv(image, graph.constant({edge_filter, {1, 1, 2, 1}}), {});
  graph.output("strength", graph.op("Abs", {edges}));

  const float pixels[] = {0, 0, 5, 2};
  ulna::Session session = ulna::Runtime().load(graph.build());
  const ulna::Results results = session.run({{"image", {pixels, {1, 1, 4, 1}}}});
  for (const float strength : results["strength"].values<float>()) {
    std::cout << strength << ' ';
  }
  std::cout << '\n';
} catch (const ulna::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
