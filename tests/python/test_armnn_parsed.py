"""Parsed models as Arm NN's layers."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from folders import BUILD, ROOT
from test_armnn import EXAMPLE, ON_ULNA, differing, parse, results_of
from tflite_case import Case, X
from tflite_cases import all_cases
from tiny_models import DIGITS

CAPTURED = {"capture_output": True, "text": True}
PARSED = BUILD / "tests/armnn/parsed"
ARM_NNS_PARSER = ROOT / "build/armnn-23.08/onnx_to_armnn"


def layers_of(path):
    return subprocess.check_output([PARSED, path], text=True).splitlines()


def check_results(path, tolerance=1e-5):
    """The layers must compute what the model does. Gives the example backend's workloads."""
    *events, last = re.findall(
        "(?:execute|differences) (.*)", subprocess.check_output([PARSED, path, EXAMPLE], text=True)
    )
    assert max(map(float, last.split())) <= tolerance
    return events


def test_tflite_operators_become_layers_or_are_refused(tmp_path):
    listed = set(re.findall(r"`([A-Z\d_]+)`", (ROOT / "docs/from-arm-nn.md").read_text()))
    path = tmp_path / "net.tflite"
    converted = set()
    cases = [case for case in all_cases() if case.op in listed]
    # The PADV2 among those pads with a value that is no constant.
    cases.append(Case("PADV2", [X((2, 3)), np.int64([[0, 1], [2, 0]]), [1.5]]))
    for case, form in ((each, form) for each in cases for form in each.forms):
        path.write_bytes(bytes(case.build(form)[0]))
        again = subprocess.run([ON_ULNA, "CpuAcc", "--convert", path], **CAPTURED)
        if again.returncode == 0:
            assert not differing(parse(again), results_of(ON_ULNA, "CpuAcc", path), 1), case.label
            converted.add(case.op)
        elif case.op in ("BROADCAST_TO", "GATHER_ND", "SCATTER_ND") and form == "float32":
            # Files lack two of these layers, and `portable` makes up indices that are too large.
            check_results(path)
            converted.add(case.op)
        else:
            assert re.search("is not covered|out of range|divided by zero", again.stderr), (
                case.label
            )
    assert converted == {case.op for case in cases}


@pytest.mark.parametrize("name", ["mobilenet_v2_100_224_int8", "ssd_mobilenet_v1_coco_uint8"])
def test_real_tflite_models_become_layers(test_data, name):
    path = test_data / f"models/{name}.tflite"
    by_file = results_of(ON_ULNA, "CpuAcc", "--convert", path)
    np.testing.assert_equal(by_file, results_of(ON_ULNA, "CpuAcc", path))


def write_onnx(folder, text, opset=13, **options):
    """From ONNX's text syntax. An input whose name starts with w becomes seeded weights."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> g {text}')
    random = np.random.default_rng(0)
    for value in [value for value in model.graph.input if value.name.startswith("w")]:
        shape = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
        weights = random.uniform(0.1, 1, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, value.name))
        model.graph.input.remove(value)
    path = Path(folder) / "net.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(model), path, **options)
    return path


IMAGE = "float[1,2,5,6] x"
WINDOW = "pads 0 0 0 0 strides 1 1 NCHW"

# What Arm NN's parser makes of each of its operators.
AS_IN_ARM_NN = {
    "(float[2,3] x, float[3] z) => (float[2,3] y) {y = Add(x, z)}": [
        "Reshape [3] -> [1,3]",
        "ElementwiseBinary 0 [2,3] [1,3] -> [2,3]",
    ],
    "(float[2,3] x, float[3] w) => (float[2,3] y) {a = Relu(x) b = Sigmoid(a) y = Add(w, b)}": [
        "Activation 3 0 0 [2,3] -> [2,3]",
        "Activation 0 0 0 [2,3] -> [2,3]",
        "ElementwiseBinary 0 const[1,3] [2,3] -> [2,3]",
    ],
    f"({IMAGE}) => (float[1,2,3,5] y) {{y = AveragePool<kernel_shape=[3,2], strides=[2,1],"
    "pads=[1,0,1,0], count_include_pad=1>(x)}": [
        "Pooling2d 1 3 2 pads 1 0 1 0 strides 2 1 NCHW IgnoreValue [1,2,5,6] -> [1,2,3,5]"
    ],
    f"({IMAGE}) => (float[1,2,5,6] y)"
    '{y = MaxPool<kernel_shape=[2,4], auto_pad="SAME_LOWER">(x)}': [
        "Pooling2d 0 2 4 pads 1 2 0 1 strides 1 1 NCHW Exclude [1,2,5,6] -> [1,2,5,6]"
    ],
    f"({IMAGE}) => (float[1,2] y) {{a = GlobalAveragePool(x) y = Flatten(a)}}": [
        "Pooling2d 1 5 6 pads 0 0 0 0 strides 0 0 NCHW Exclude [1,2,5,6] -> [1,2,1,1]",
        "Reshape [1,2,1,1] -> [1,2]",
    ],
    f"({IMAGE}, float[2] w1, float[2] w2, float[2] w3, float[2] w4) => (float[1,2,5,6] y)"
    "{y = BatchNormalization<epsilon=0.01>(x, w1, w2, w3, w4)}": [
        "BatchNormalization 0.01 NCHW [1,2,5,6] -> [1,2,5,6]"
    ],
    "(float[4] x) => (float[4] y) {y = Clip<min=-0.5, max=0.25>(x)}": [
        "Activation 4 0.25 -0.5 [4] -> [4]"
    ],
    "(float[2,1] x) => (float[2,3] y)"
    "{c = Constant<value=float[2,2]{1,2,3,4}>() y = Concat<axis=-1>(x, c)}": [
        "Concat 1 [2,1] const[2,2] -> [2,3]"
    ],
    f"({IMAGE}, float[3,2,2,2] w, float[3] wb) => (float[1,3,3,6] y)"
    '{y = Conv<strides=[2,1], dilations=[1,2], auto_pad="SAME_UPPER">(x, w, wb)}': [
        "Convolution2d pads 0 1 1 1 strides 2 1 NCHW dilations 1 2 [1,2,5,6] const[3,2,2,2] "
        "const[3] -> [1,3,3,6]"
    ],
    f"({IMAGE}, float[4,1,2,3] w) => (float[1,4,4,4] y) {{y = Conv<group=2>(x, w)}}": [
        f"DepthwiseConvolution2d {WINDOW} dilations 1 1 [1,2,5,6] const[1,2,3,4] -> [1,4,4,4]"
    ],
    "(float[3,2] x, float[4,3] w, float[4] wb) => (float[2,4] y)"
    "{y = Gemm<transA=1, transB=1, alpha=0.5, beta=2.0>(x, w, wb)}": [
        "Transpose [3,2] -> [2,3]",
        "Activation 2 0.5 0 const[4,3] -> [4,3]",
        "Activation 2 2 0 const[4] -> [4]",
        "FullyConnected transposed [2,3] [4,3] [4] -> [2,4]",
    ],
    "(float[2,3] x, float[3,4] w, float[1,4] wb) => (float[2,4] y)"
    "{a = MatMul(x, w) y = Add(a, wb)}": [
        "FullyConnected plain [2,3] const[3,4] const[4] -> [2,4]"
    ],
    "(float[2,3] x) => (float[3,1,2] y) <int64[2] s = {3,2}>"
    "{a = Reshape(x, s) y = Unsqueeze<axes=[1]>(a)}": [
        "Reshape [2,3] -> [3,2]",
        "Reshape [3,2] -> [3,1,2]",
    ],
    "(float[2,3,4] x) => (int64[2] y)"
    "{i = Constant<value=int64[2]{2,0}>() s = Shape(x) y = Gather(s, i)}": [
        "Shape [2,3,4] -> [3]",
        "Gather 0 [3] const[2] -> [2]",
    ],
}

# Arm NN's parser loses a field of these, or refuses them.
BEYOND_ARM_NN = {
    "(float[4] x) => (float[4] y) {a = LeakyRelu<alpha=0.25>(x) y = Tanh(a)}": [
        "Activation 6 0.25 0 [4] -> [4]",
        "Activation 1 1 1 [4] -> [4]",
    ],
    f"({IMAGE}, float[2,1,2,2] w) => (float[1,2,3,5] y)"
    "{y = Conv<group=2, dilations=[2,1]>(x, w)}": [
        f"DepthwiseConvolution2d {WINDOW} dilations 2 1 [1,2,5,6] const[1,2,2,2] -> [1,2,3,5]"
    ],
    "(float[2,2,3] x, float[3,4] w) => (float[2,2,4] y) {y = MatMul(x, w)}": [
        "Reshape [2,2,3] -> [4,3]",
        "FullyConnected plain [4,3] const[3,4] -> [4,4]",
        "Reshape [4,4] -> [2,2,4]",
    ],
    "(float[2,3] x) => (float[2,3] y) {a = Erf(x) b = Softmax<axis=0>(a) y = Mul(b, x)}": [
        "StandIn [2,3] -> [2,3]",
        "StandIn [2,3] -> [2,3]",
        "ElementwiseBinary 4 [2,3] [2,3] -> [2,3]",
    ],
}


@pytest.mark.parametrize(("text", "layers"), (AS_IN_ARM_NN | BEYOND_ARM_NN).items())
def test_onnx_operators_become_layers(tmp_path, text, layers):
    path = write_onnx(tmp_path, text, opset=10)
    assert layers_of(path) == layers
    check_results(path)


@pytest.mark.skipif(not ARM_NNS_PARSER.exists(), reason="needs scripts/check_release.sh armnn")
@pytest.mark.parametrize(("text", "layers"), AS_IN_ARM_NN.items())
def test_those_are_the_layers_of_arm_nns_parser(tmp_path, text, layers):
    file = tmp_path / "net.armnn"
    subprocess.run([ARM_NNS_PARSER, write_onnx(tmp_path, text, opset=10), file], check=True)
    assert layers_of(file) == layers


def test_a_backend_takes_its_layers_from_among_operators_that_have_none(tmp_path):
    text = """(float[2,3] x, float[3,3] w, float[3] wb) => (float[2,3] y, uint8[2,3] q)
    <int64 one = {1}, float scale = {0.01}> {
      a = Erf(x)  b = Gemm<transB=1>(a, w, wb)  c = Relu(b)
      s = Shape(c)  n = Gather(s, one)  zero = Sub(n, n)  steps = Range(zero, n, one)
      ramp = Cast<to=1>(steps)  ones = ConstantOfShape<value=float[1]{1}>(s)
      d = Mul(ramp, ones)  y = Add(c, d)  q = QuantizeLinear(x, scale)
    }"""
    path = write_onnx(tmp_path, text, save_as_external_data=True, size_threshold=0)
    assert check_results(path) == ["dense and relu", "sum"]
    assert check_results(DIGITS / "digits.onnx") == ["dense"]


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("Resize(x, s)", "Resize in the form of opset 10"),
        (
            "If<then_branch=a () => (float[2] u) {u = Neg(x)},"
            "else_branch=b () => (float[2] v) {v = Abs(x)}>(c)",
            "subgraph",
        ),
    ],
)
def test_a_model_without_layers_says_why(tmp_path, node, cause):
    text = f"(float[2] x, bool c) => (float[2] y) <float[1] s = {{1}}> {{y = {node}}}"
    done = subprocess.run([PARSED, write_onnx(tmp_path, text, 10)], **CAPTURED)
    assert cause in done.stderr


def test_an_old_form_that_ulna_refuses_does_not_get_the_new_meaning(tmp_path):
    """In opset 6 the slopes are for each channel, and from 7 on they go along the last axis."""
    text = "(float[1,3,3] x, float[3] w) => (float[1,3,3] y) {y = PRelu(x, w)}"
    done = subprocess.run([PARSED, write_onnx(tmp_path, text, 6)], **CAPTURED)
    assert "PRelu in the form of opset 6" in done.stderr


def test_a_parser_names_the_operator_that_leaves_an_output_without_a_shape(tmp_path):
    path = write_onnx(tmp_path, "(float[N] x) => (float[M] y) {y = Frobnicate(x)}")
    assert "Frobnicate" in subprocess.run([PARSED, path], **CAPTURED).stderr
    path = write_onnx(tmp_path, "(float[N] x) => (int64[1,M] y) {y = NonZero(x)}")
    assert "only a run can tell" in subprocess.run([PARSED, path], **CAPTURED).stderr


@pytest.mark.parametrize(
    "name", ["fastestdet_coco_float", "mnist_cnn_float", "micro_kws_m_qdq", "dtln_stage1_float"]
)
def test_real_onnx_models_become_layers(test_data, name):
    check_results(test_data / f"models/{name}.onnx")
