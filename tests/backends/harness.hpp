#pragma once

#include <ulna/device_spec.hpp>

#include "helpers/testing.hpp"

namespace ulna::test {

/// How far apart the seeds of a loop over random cases are: 1, unless ULNA_TEST_SEED_STEP asks for
/// fewer cases where they are slow.
unsigned seed_step();

/// Plans a graph for the cpu backend alone, on every instruction set here and on 1 and 3 threads,
/// and compares each run with the plain evaluation: integers exactly, floats by relative L2 error.
///
/// `build` adds inputs and nodes to an empty graph and sets its outputs. It is called once for each
/// plan, each time with a Random in the same state. Inputs and outputs end just before an
/// inaccessible page, guard bytes lie before them and round the arena, and the arena starts as
/// NaNs.
testing::AssertionResult cpu_agrees(unsigned seed, FunctionRef<void(Graph&, Random&)> build,
                                    double tolerance = 1e-5);

/// The same, with inputs of one's own in place of `Random::tensor`'s.
testing::AssertionResult cpu_agrees(unsigned seed, FunctionRef<void(Graph&, Random&)> build,
                                    FunctionRef<Tensor(const TensorType&, Random&)> make_input,
                                    double tolerance = 1e-5);

/// The same at a reduced precision, on the instruction sets that offer it. If none does, the best
/// must be as exact as ever.
testing::AssertionResult cpu_agrees_in(Precision precision, unsigned seed,
                                       FunctionRef<void(Graph&, Random&)> build,
                                       FunctionRef<Tensor(const TensorType&, Random&)> make_input,
                                       double tolerance);

/// That at `Precision::fp16`, within a few times the rounding of one half.
testing::AssertionResult cpu_agrees_in_halves(unsigned seed,
                                              FunctionRef<void(Graph&, Random&)> build);

/// Of a graph with one input and one output, on the best instruction set.
Tensor cpu_result(Graph& graph, const Tensor& input, Precision precision);

/// Saves a graph's packed weights, overwrites them with garbage under good checksums, and runs from
/// those. The guards must hold, and the garbage must have been used.
testing::AssertionResult cpu_survives_forged_weights(unsigned seed,
                                                     FunctionRef<void(Graph&, Random&)> build);

}  // namespace ulna::test
