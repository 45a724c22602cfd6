"""What ONNX's own node tests leave out: old opsets' forms, and attributes in combination."""

import itertools

import numpy as np
import pytest
from onnx import helper

import ulna
from onnx_case import (
    GATES,
    check,
    check_node,
    floats,
    ints,
    load,
    make_model,
    node_model,
    onnx_reference,
    onnx_runtime,
    relative_error,
)

IMAGE = floats(2, 4, 7, 6)
SAME = ["SAME_UPPER", "SAME_LOWER"]


def scales(*values):
    return np.array(values, np.float32)


def case(op, *operands, **attributes):
    return pytest.param(op, operands, attributes, id=f"{op}-{attributes.get('opset', '')}")


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        case("Softmax", opset=11),
        case("Softmax", opset=13, axis=1),
        case("LogSoftmax", opset=7, axis=2),
        case("Hardmax", opset=11, axis=-2),
        case("Clip", opset=7, min=-0.5),
        case("Clip", None, np.float32(0.5), opset=11),
        case("Slice", opset=9, starts=[-3, 1], ends=[100, -1], axes=[3, 2]),
        case("Slice", ints(-1, -99), ints(-99, -99), ints(-1, 2), ints(-2, -1), opset=11),
        case("Pad", opset=7, pads=[0, 0, 1, 2, 0, 0, 3, 0], value=1.5),
        case("Pad", ints(0, 0, -1, 2, 0, -2, 3, -1), opset=11),
        case("Pad", ints(2, 1), None, ints(-1), opset=18, mode="reflect"),
        case("Unsqueeze", opset=11, axes=[-1, 0]),
        case("Split", opset=11, outputs=2, axis=-2, split=[3, 4]),
        case("Split", opset=18, outputs=3, axis=2, num_outputs=3),
        case("TopK", opset=9, outputs=2, k=2, axis=1),
        case("ReduceSum", opset=11, axes=[-1, 1], keepdims=0),
        case("ReduceLogSumExp", opset=13, axes=[2]),
        case("ReduceMean", ints(), opset=18, noop_with_empty_axes=1),
        case("Upsample", opset=7, scales=[1.0, 1.0, 2.0, 1.5]),
        case("Upsample", scales(1, 1, 2, 1.5), opset=9, mode="linear"),
        case("Resize", scales(1, 1, 0.6, 1.7), opset=10),
        case("Resize", scales(1, 1, 0.6, 1.7), opset=10, mode="linear"),
        case("Resize", scales(), scales(), ints(2, 4, 3, 9), opset=11),
        case("Dropout", opset=7, ratio=0.3),
        case("Flatten", opset=9, axis=4),
        case("Celu", opset=12, alpha=0.5),
        case("LRN", opset=7, size=3, alpha=0.5, beta=0.6, bias=2.0),
        case("GlobalLpPool", opset=7, p=3),
        case("PRelu", floats(4, 1, 1), opset=7),
        case("Sub", floats(3, 1, 1, 1, 6), opset=7),
        case("Pow", np.int64(2), opset=15),
        case("BatchNormalization", *floats(3, 4, 7, 6), abs(floats(4, 7, 6)), opset=7, spatial=0),
        case("BatchNormalization", *floats(3, 4), abs(floats(4)), opset=9, epsilon=0.1),
        case("LayerNormalization", floats(1, 6), floats(6), opset=17, axis=-1),
        case("GroupNormalization", floats(4), floats(4, seed=1), opset=21, num_groups=2),
        case("Gather", ints(-1, 0, -7), opset=11, axis=-2),
        case("Unique", opset=11, outputs=4, axis=-1, sorted=0),
    ],
)
def test_each_form(op, operands, attributes):
    check_node(op, IMAGE, *operands, **attributes)


def test_group_normalization_18_scales_each_group():
    scale, bias = floats(2), floats(2, seed=1)
    groups = IMAGE.reshape(2, 2, -1)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    expected = (normal * scale[:, None] + bias[:, None]).reshape(IMAGE.shape)
    model, inputs = node_model("GroupNormalization", IMAGE, scale, bias, opset=18, num_groups=2)
    check(model, inputs, lambda *_: [expected])


@pytest.mark.parametrize("auto_pad", [*SAME, "VALID"])
@pytest.mark.parametrize(("strides", "dilations"), [([1, 1], [2, 3]), ([2, 3], [1, 1])])
@pytest.mark.parametrize(("group", "filters"), [(1, 3), (2, 6), (4, 8)])
def test_conv(auto_pad, strides, dilations, group, filters):
    operands = floats(filters, 4 // group, 3, 2), floats(filters)
    window = {"auto_pad": auto_pad, "strides": strides, "dilations": dilations, "group": group}
    # ONNX Runtime refuses dilation with SAME padding.
    oracle = {"oracle": onnx_reference} if auto_pad in SAME and dilations != [1, 1] else {}
    check_node("Conv", IMAGE, *operands, **window, **oracle)


@pytest.mark.parametrize("size", [(9,), (4, 5, 3)])
def test_conv_and_its_transpose_in_1_and_3_dimensions(size):
    window = {"strides": [2] * len(size), "pads": [1] * len(size) + [0] * len(size)}
    for op in ("Conv", "ConvTranspose"):
        check_node(op, floats(2, 3, *size), floats(3, 3, *[2] * len(size)), **window)


@pytest.mark.parametrize("group", [1, 2, 4])
@pytest.mark.parametrize(
    "attributes",
    [
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"auto_pad": "VALID", "output_padding": [1, 2]},
        {"pads": [1, 0, 2, 3], "dilations": [2, 1], "output_padding": [1, 0]},
        {"output_shape": [14, 18]},
        {"output_shape": [14, 18], "auto_pad": "SAME_UPPER"},
        {"output_shape": [16, 20]},
    ],
)
def test_conv_transpose(attributes, group):
    operands = floats(4, 3, 3, 4), floats(3 * group)
    check_node("ConvTranspose", IMAGE, *operands, strides=[2, 3], group=group, **attributes)


@pytest.mark.parametrize(
    "padding",
    [
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"pads": [1, 0, 0, 2]},
        {"pads": [1, 1, 1, 1], "ceil_mode": 1},
        {"dilations": [2, 1], "ceil_mode": 1},
    ],
)
@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("MaxPool", {"outputs": 2}),
        ("MaxPool", {"outputs": 2, "storage_order": 1}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
        ("LpPool", {"p": 3}),
    ],
)
def test_pooling(op, attributes, padding):
    check_node(op, IMAGE, kernel_shape=[2, 3], strides=[2, 2], **attributes, **padding)


@pytest.mark.parametrize(
    "rule",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
)
@pytest.mark.parametrize(
    "attributes",
    [
        {"nearest_mode": "round_prefer_floor"},
        {"nearest_mode": "round_prefer_ceil"},
        {"nearest_mode": "floor"},
        {"nearest_mode": "ceil"},
        {"mode": "linear"},
        {"mode": "cubic"},
        {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
        {"mode": "linear", "antialias": 1},
    ],
)
def test_resize(rule, attributes):
    for size in [(14, 9), (3, 4), (1, 15)]:
        sizes = ints(2, 4, *size)
        check_node(
            "Resize", IMAGE, None, None, sizes, coordinate_transformation_mode=rule, **attributes
        )


def test_resize_rules_that_need_more_inputs_or_older_opsets():
    rule = "coordinate_transformation_mode"
    check_node(
        "Resize",
        IMAGE,
        scales(),
        scales(1, 1, 0.6, 1.5),
        opset=11,
        **{rule: "tf_half_pixel_for_nn"},
    )
    region = scales(0, 0, -0.2, 0.3, 1, 1, 0.8, 1.3)
    attributes = {rule: "tf_crop_and_resize", "mode": "linear", "extrapolation_value": 7.0}
    # ONNX Runtime leaves an axis that keeps its size uncropped.
    check_node("Resize", IMAGE, region, None, ints(2, 4, 7, 9), oracle=onnx_reference, **attributes)


@pytest.mark.parametrize(
    ("mode", "padding", "align"),
    list(
        itertools.product(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1])
    ),
)
def test_grid_sample(mode, padding, align):
    grid = floats(2, 3, 4, 2) * 1.5
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": align}
    check_node("GridSample", IMAGE, grid, **attributes)


@pytest.mark.parametrize(("opset", "samples"), [(10, 0), (16, 0), (16, 2)])
def test_roi_align(opset, samples):
    regions = np.array([[0, 0, 11, 13], [3, 2, 3.5, 9], [-4, -4, 20, 5]], np.float32)
    attributes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    check_node(
        "RoiAlign", IMAGE, regions, ints(1, 0, 1), opset=opset, sampling_ratio=samples, **attributes
    )


def test_roi_align_spends_little_on_samples_outside_the_image():
    # Taken one by one, these 16 million samples for each result would need minutes.
    image = np.ones((1, 2000, 4, 4), np.float32)
    regions = np.array([[-2000, -2000, 2000, 2000]], np.float32)
    expected = np.full((1, 2000, 1, 1), (6 / 4000) ** 2, np.float32)
    check_node("RoiAlign", image, regions, ints(0), opset=16, oracle=lambda *_: [expected])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ba,cb", [(2, 3), (4, 2)]),
        ("...ij,...j->...i", [(5, 1, 2, 3), (4, 3)]),
        ("iji->j", [(3, 2, 3)]),
        ("ii", [(4, 4)]),
        ("i,j->ji", [(2,), (3,)]),
        ("ab,bc,cd,e->da", [(2, 3), (3, 4), (4, 5), (2,)]),
        ("aZ,aZ->Z", [(1, 3), (4, 3)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [floats(*shape) for shape in shapes]
    expected = np.asarray(np.einsum(equation, *operands))
    check_node("Einsum", *operands, equation=equation, oracle=lambda *_: [expected])


def test_einsum_takes_only_ascii_letters():
    with pytest.raises(ulna.Error, match="must be letters"):
        load(node_model("Einsum", floats(2, 3), equation="\u00ea")[0])


@pytest.mark.parametrize(("opset", "visible"), [(23, 5), (24, 1)])
def test_an_attention_mask_of_length_1_broadcasts_until_opset_24_pads_it(opset, visible):
    # Queries of zero weigh all visible keys alike.
    q, (k, v) = np.zeros((1, 2, 3, 4), np.float32), floats(2, 1, 2, 5, 4)
    expected = v[:, :, :visible].mean(2, keepdims=True).repeat(3, 2)
    mask = np.ones((3, 1), bool)
    check_node("Attention", q, k, v, mask, opset=opset, oracle=lambda *_: [expected])


def recurrent_operands(op, directions, lengths=None):
    """For 5 steps of a batch of 3, with 4 inputs and 6 hidden units."""
    width = GATES[op] * 6
    weights = [floats(directions, width, size) / 2 for size in (4, 6)]
    operands = [*weights, floats(directions, 2 * width), lengths, floats(directions, 3, 6)]
    return operands + [floats(directions, 3, 6, seed=1), floats(directions, 18)] * (op == "LSTM")


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [None, np.array([5, 1, 3], np.int32)])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("RNN", {"clip": 0.7}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.7}),
        ("LSTM", {}),
        ("LSTM", {"input_forget": 1, "clip": 0.7}),
    ],
)
def test_recurrent(op, attributes, lengths, direction):
    operands = recurrent_operands(op, 1 + (direction == "bidirectional"), lengths)
    attributes = {"hidden_size": 6, "direction": direction, **attributes}
    check_node(op, floats(5, 3, 4), *operands, outputs=2 + (op == "LSTM"), **attributes)


def test_recurrent_activations_take_their_parameters_in_turn():
    attributes = {
        "direction": "bidirectional",
        "activations": ["HardSigmoid", "Relu", "ScaledTanh", "Sigmoid", "LeakyRelu", "Softsign"],
        "activation_alpha": [0.3, 0.8, 0.1],
        "activation_beta": [0.4, 1.5],
    }
    check_node("LSTM", floats(5, 3, 4), *recurrent_operands("LSTM", 2), hidden_size=6, **attributes)


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        case("Relu"),
        case("Add", floats(3)),
        case("MatMul", floats(3, 2)),
        case("Concat", floats(2, 3), axis=0),
        case("ReduceSum", ints(0)),
        case("NonZero"),
        case("Softmax"),
    ],
)
def test_empty_tensors(op, operands, attributes):
    check_node(op, floats(0, 3), *operands, **attributes)


@pytest.mark.parametrize(
    ("op", "operands"),
    [
        ("Gather", [ints(2)]),
        ("GatherElements", [ints(-3).reshape(1, 1, 1, 1)]),
        ("GatherND", [ints(0, 4)]),
        ("ScatterND", [ints(0, 0, 7, 0)[None], floats(1)]),
    ],
)
def test_an_index_out_of_range_is_an_error(op, operands):
    model, inputs = node_model(op, IMAGE, *operands)
    with pytest.raises(ulna.Error, match="out of range"):
        load(model).run(inputs)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_tf_idf(mode):
    pool = {"pool_int64s": [1, 2, 1, 2, 2, 2, 1, 1, 2], "ngram_counts": [0, 2, 6]}
    outputs = {"ngram_indexes": [4, 0, 1, 3, 2], "weights": [0.5, 2.0, 3.0, 4.0, 5.0]}
    lengths = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 1}
    tokens = ints(1, 1, 2, 2, 1, 2, 0, 2, 2, 7, 2, 2).reshape(2, 6)
    check_node("TfIdfVectorizer", tokens, mode=mode, **pool, **outputs, **lengths)


def test_noise_is_fresh_for_each_node_and_run():
    nodes = [helper.make_node("RandomNormalLike", ["x"], [y], mean=3.0, scale=2.0) for y in "ab"]
    inputs = {"x": floats(100, 100)}
    session = load(make_model(nodes, inputs, ["a", "b"]))
    draws = np.array([y.ravel() for _ in range(2) for y in session.run(inputs).values()])
    np.testing.assert_allclose(draws.mean(1), 3, atol=0.15)
    np.testing.assert_allclose(np.cov(draws), 4 * np.eye(4), atol=0.4)


def test_a_seed_repeats_the_series_of_draws():
    model, inputs = node_model("RandomUniformLike", floats(1000), seed=5.0, low=-2.0, high=-1.0)
    session = load(model)
    first, second = (session.run(inputs)["y0"] for _ in range(2))
    assert -2 <= first.min() < -1.99 and -1.01 < first.max() <= -1
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(load(model, "reference").run(inputs)["y0"], first)


def test_sampling_follows_the_probabilities():
    chances = np.array([[0.1, 0.0, 0.6, 0.3]], np.float32)
    model, inputs = node_model("Multinomial", np.log(chances + 1e-30), sample_size=10_000, seed=1.0)
    classes = load(model).run(inputs)["y0"][0]
    np.testing.assert_allclose(np.bincount(classes) / 10_000, chances[0], atol=0.02)
    model, inputs = node_model("Bernoulli", chances.repeat(10_000, 0), seed=1.0)
    np.testing.assert_allclose(load(model).run(inputs)["y0"].mean(0), chances[0], atol=0.02)


@pytest.mark.parametrize("axis", [0, 1])
def test_indices_that_are_expanded_over_rows(axis):
    shape = [4, 5, 2, 3]
    shape[axis] = 3
    picks = np.argsort(floats(*[4, 5][: axis + 1]), axis)[..., :3]
    inputs = {"x": floats(4, 5, 2, 3), "i": picks.reshape(picks.shape + (1,) * (3 - axis))}
    nodes = [
        helper.make_node("Expand", ["i", "shape"], ["all"]),
        helper.make_node("GatherElements", ["x", "all"], ["picked"], axis=axis),
        helper.make_node("ScatterElements", ["x", "all", "u"], ["set"], axis=axis),
        helper.make_node("ScatterElements", ["x", "all", "u"], ["sum"], axis=axis, reduction="add"),
    ]
    constants = {"shape": ints(*shape), "u": floats(*shape)}
    check(make_model(nodes, inputs, ["picked", "set", "sum"], constants), inputs)


@pytest.mark.parametrize(
    ("op", "x", "operands", "attributes"),
    [
        ("InstanceNormalization", floats(2, 1, 9), [floats(1), floats(1, seed=1)], {}),
        ("Conv", floats(1, 4, 3, 5, 5), [floats(8, 1, 2, 3, 3)], {"group": 4}),
        ("ConvTranspose", floats(2, 2, 3, 3, 3), [floats(2, 3, 2, 3, 2)], {"strides": [2] * 3}),
        ("DFT", floats(8, 400, 1), [], {"opset": 17}),
    ],
)
def test_rare_forms_need_no_fallback(op, x, operands, attributes):
    model, inputs = node_model(op, x, *operands, **attributes)
    (result,) = load(model, fallback=False).run(inputs).values()
    assert relative_error(result, onnx_runtime(model, inputs)[0]) < 1e-4


def test_a_mask_for_each_query_needs_no_fallback():
    nodes = [
        helper.make_node("MatMul", ["q", "k"], ["scores"]),
        helper.make_node("Add", ["scores", "mask"], ["masked"]),
        helper.make_node("Softmax", ["masked"], ["weights"]),
        helper.make_node("MatMul", ["weights", "v"], ["y"]),
    ]
    inputs = {"q": floats(3, 4), "k": floats(4, 5), "v": floats(5, 2), "mask": floats(3, 1)}
    model = make_model(nodes, inputs, ["y"])
    (result,) = load(model, fallback=False).run(inputs).values()
    assert relative_error(result, onnx_runtime(model, inputs)[0]) < 1e-4


def test_what_lies_past_an_axis_is_no_error():
    check_node("Hardmax", floats(3, 0))
    check_node("Compress", floats(3, 2), np.array([1, 0, 1, 1], bool), axis=0)
