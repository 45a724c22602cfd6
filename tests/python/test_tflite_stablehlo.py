"""The StableHLO operators with windows or subgraphs, against LiteRT."""

import numpy as np
import pytest

import ulna
from tflite_writer import OPTIMISED_KERNELS, Model, assert_agrees, assert_gives, options

COMBINERS = ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"]
X = np.random.default_rng(0).standard_normal((3, 4, 2)).astype(np.float32)


def combiner(model, op):
    """The index of a subgraph that gives op(a, b), or with no op just b."""
    graph = model.subgraph()
    operands = [graph.input(), graph.input()]
    graph.returns(graph.apply(op, operands) if op else operands[1])
    return graph.index


@pytest.mark.parametrize(
    ("indices", "vector_axis", "offset_axes", "collapsed", "start_axes", "sizes"),
    [
        ([[[0, 0], [1, 0], [2, 1]], [[0, 1], [1, 1], [0, 9]]], 2, [2, 3], [0], [1, 0], [1, 2, 2]),
        ([2, 0, 3], 1, [0, 2], [1], [1], [3, 1, 2]),
        ([[1, 0, 1], [3, 1, 0]], 0, [1, 2, 3], [], [0, 1], [2, 2, 1]),
    ],
)
def test_gather(indices, vector_axis, offset_axes, collapsed, start_axes, sizes):
    indices = np.int32(indices)
    settings = options(
        "StablehloGather",
        offsetDims=offset_axes,
        collapsedSliceDims=collapsed,
        startIndexMap=start_axes,
        indexVectorDim=vector_axis,
        sliceSizes=sizes,
    )
    model = Model()
    operands = [model.input(shape=X.shape), model.input(np.int32, indices.shape)]
    rank = len(offset_axes) + indices.ndim - (vector_axis < indices.ndim)
    model.returns(model.apply("STABLEHLO_GATHER", operands, settings, shape=[1] * rank))
    assert_agrees(model, [[X, indices]], kernels=OPTIMISED_KERNELS)


def scattering(op, indices, updates):
    model = Model()
    settings = options(
        "StablehloScatter",
        updateWindowDims=[2, 3],
        insertedWindowDims=[0],
        scatterDimsToOperandDims=[1, 0],
        indexVectorDim=2,
        updateComputationSubgraphIndex=combiner(model, op),
    )
    operands = [model.input(x.dtype, x.shape) for x in (X, indices, updates)]
    model.returns(model.apply("STABLEHLO_SCATTER", operands, settings, shape=X.shape))
    return model


@pytest.mark.parametrize("op", [None, *COMBINERS])
def test_scatter_drops_what_falls_outside(op):
    indices = np.int32([[[0, 2], [1, 0], [2, 1]], [[0, 1], [1, 0], [0, 9]]])
    updates = np.linspace(-2, 2, 24, dtype=np.float32).reshape(2, 3, 2, 2)
    feeds = [[X, indices, updates]]
    assert_agrees(scattering(op, indices, updates), feeds, kernels=OPTIMISED_KERNELS)


def test_another_combiner_is_refused():
    model = scattering("SUB", np.zeros((1, 1, 2), np.int32), np.zeros((1, 1, 2, 2), np.float32))
    with pytest.raises(ulna.Error, match="subgraph must be one"):
        ulna.Session(bytes(model))


@pytest.mark.parametrize("op", COMBINERS)
@pytest.mark.parametrize("first", [0, 0.5])
def test_reduce_window(op, first):
    model = Model()
    settings = options(
        "StablehloReduceWindow",
        windowDimensions=[2, 3, 1],
        windowStrides=[1, 2, 1],
        baseDilations=[2, 1, 1],
        windowDilations=[3, 1, 1],
        padding=[1, 0, 2, 1, 0, -1],
        bodySubgraphIndex=combiner(model, op),
    )
    operands = [model.input(shape=X.shape), model.constant(np.float32([first]))]
    model.returns(model.apply("STABLEHLO_REDUCE_WINDOW", operands, settings, shape=[3, 3, 1]))
    assert_agrees(model, [[X]], kernels=OPTIMISED_KERNELS)


def test_case_takes_the_last_branch_for_an_index_out_of_range():
    model = Model()
    branches = [combiner(model, op) for op in ("ADD", "MUL", "SUB")]
    operands = [model.input(np.int32), model.input(), model.input()]
    settings = options("StablehloCase", branchSubgraphIndices=branches)
    model.returns(model.apply("STABLEHLO_CASE", operands, settings))
    feeds = [[np.array(i, np.int32), *map(np.array, np.float32([5, 3]))] for i in (0, 1, 2, 7, -1)]
    assert_gives(model, feeds, [[8], [15], [2], [2], [2]])
