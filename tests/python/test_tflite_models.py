"""Real TFLite models against LiteRT."""

import wave

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

import ulna
from tflite_writer import (
    OPTIMISED_KERNELS,
    REFERENCE_KERNELS,
    XNNPACK,
    LiteRT,
    Model,
    delegated,
    run,
)

# These also run on the reference backend.
CORE_MODELS = [
    "blazeface_short_range_fp16",
    "mlperf_tiny_anomaly_toycar_float",
    "mlperf_tiny_anomaly_toycar_int8",
    "mlperf_tiny_kws_dscnn_int8",
    "mlperf_tiny_resnet8_cifar10_float",
    "mlperf_tiny_resnet8_cifar10_int8",
    "mlperf_tiny_vww_96_float",
    "mlperf_tiny_vww_96_int8",
    "mobilenet_v1_025_128_uint8",
    "mobilenet_v1_025_224_float",
    "mobilenet_v2_100_224_int8",
    "mobilenet_v2_100_224_uint8",
]
OTHER_MODELS = [
    "arm_kws_basic_lstm_small_int8",
    "arm_kws_dscnn_small_int16x8",
    "blazeface_full_range_sparse_fp16",
    "deeplabv3_mnv2_dm05_pascal_uint8",
    "dtln_stage1_float",
    "dtln_stage1_hybrid",
    "face_landmark_fp16",
    "mlperf_tiny_kws_dscnn_hybrid",
    "movenet_lightning_int8",
    "movie_review_sentiment_float",
    "selfie_segmentation_fp16",
    "ssd_mobilenet_v1_coco_uint8",
    "tflm_hello_world_int8",
    "tflm_micro_speech_int8",
    "tflm_mnist_lstm_float",
    "tflm_mnist_lstm_int8",
    "tflm_person_detect_int8",
    "yamnet_audio_classifier",
]
# Its last step, choosing among the boxes, is the plain evaluation.
WITHOUT_CPU_KERNEL = {"TFLite_Detection_PostProcess"}


def model_path(test_data, name):
    return test_data / "models" / f"{name}.tflite"


def as_stored(real, info):
    if info.quantization is None:
        return real.astype(info.dtype)
    steps = np.round(real / info.quantization.scales[0]) + info.quantization.zero_points[0]
    return np.clip(steps, np.iinfo(info.dtype).min, np.iinfo(info.dtype).max).astype(info.dtype)


def as_real(stored, info):
    if info.quantization is None:
        return stored.astype(np.float64)
    return (stored - np.float64(info.quantization.zero_points[0])) * info.quantization.scales[0]


def picture(path, shape, dtype):
    height, width, channels = (*shape[1:], 1)[:3]
    image = Image.open(path).convert("RGB" if channels == 3 else "L").resize((width, height))
    pixels = np.asarray(image).reshape(shape)
    if dtype.kind == "f":
        return (pixels / 255).astype(dtype)
    return (pixels.astype(int) + np.iinfo(dtype).min).astype(dtype)


def sample(inputs, name, info, index):
    """A picture or a recording where the model takes one, or else seeded noise."""
    shape = tuple(dim or 1 for dim in info.shape)
    random = np.random.default_rng(index)
    if "mnist" in name:
        return picture(inputs / "mnist" / f"sample{index + 3}.png", shape, info.dtype)
    if len(shape) == 4 and shape[1] == shape[2]:
        photo = ("grace_hopper.bmp", "cat.bmp", "bird.bmp")[index]
        return picture(inputs / "photos" / photo, shape, info.dtype)
    if "yamnet" in name:
        sound = ("yes", "no", "noise")[index]
        with wave.open(str(inputs / "audio" / f"{sound}_1000ms.wav")) as recording:
            samples = np.frombuffer(recording.readframes(shape[0]), np.int16)
        return (samples / 32768).astype(np.float32)
    if info.dtype == np.int32:
        return random.integers(0, 1000, shape, np.int32)
    if "dtln" in name:  # It takes the magnitudes of a spectrum.
        return random.random(shape, np.float32)
    return as_stored(random.normal(0, 3, shape), info)


def samples(test_data, name, session, index):
    return [sample(test_data / "inputs", name, info, index) for info in session.inputs]


def litert(path, kernels=REFERENCE_KERNELS):
    if path.stem == "selfie_segmentation_fp16":
        kernels = XNNPACK  # Only it has MediaPipe's operator.
    if path.stem != "tflm_person_detect_int8":
        return LiteRT(path.read_bytes(), kernels)
    # Its biases name an axis that they lack. TFLite Micro accepts that, but LiteRT does not.
    mended = Model()
    mended.model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    for tensor in mended.model.subgraphs[0].tensors:
        if len(tensor.shape) == 1 and tensor.quantization:
            tensor.quantization.quantizedDimension = 0
    return LiteRT(mended, kernels)


def distances(runs, expected, outputs):
    """The relative L2 error of each output, with all runs taken together."""
    errors = []
    for index, info in enumerate(outputs):
        got = as_real(np.stack([results[index] for results in runs]), info)
        wanted = as_real(np.stack([results[index] for results in expected]), info)
        assert got.shape == wanted.shape
        errors.append(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))
    return np.array(errors)


def allowance(path, feeds, expected, outputs):
    """Rounding differences grow from layer to layer, in LiteRT's own kernels too."""
    if path.stem.endswith(("float", "fp16")):
        return 1e-4
    peers = [litert(path, kernels) for kernels in (OPTIMISED_KERNELS, XNNPACK)]
    drifts = [distances([peer.run(feed) for feed in feeds], expected, outputs) for peer in peers]
    # The constant is about one 8-bit step, for where LiteRT's kernels happen to agree.
    return 1.5 * np.max(drifts, axis=0) + 0.004


@pytest.mark.parametrize(
    ("name", "backend"),
    [(name, "cpu") for name in CORE_MODELS + OTHER_MODELS]
    + [(name, "reference") for name in CORE_MODELS],
)
def test_model_agrees_with_litert(test_data, name, backend):
    """Consecutive runs, so that a model with state has to carry it."""
    path = model_path(test_data, name)
    session = ulna.Session(path, backends=[backend], threads=1)
    feeds = [samples(test_data, name, session, index) for index in range(3)]
    oracle = litert(path)
    expected = [oracle.run(feed) for feed in feeds]
    errors = distances([run(session, feed) for feed in feeds], expected, session.outputs)
    assert np.all(errors < allowance(path, feeds, expected, session.outputs))


# LiteRT refuses that one's file.
@pytest.mark.parametrize(
    "name", sorted({*CORE_MODELS, *OTHER_MODELS} - {"tflm_person_detect_int8"})
)
def test_the_delegate_gives_a_sessions_results(test_data, name):
    """The test above holds those against LiteRT's."""
    path = model_path(test_data, name)
    session = ulna.Session(path, threads=1)
    hosted = delegated(path.read_bytes())
    for index in range(3):
        feed = samples(test_data, name, session, index)
        for result, wanted in zip(hosted.run(feed), run(session, feed), strict=True):
            np.testing.assert_array_equal(result, wanted, strict=True)


@pytest.mark.parametrize("name", CORE_MODELS + OTHER_MODELS)
def test_plan_is_on_cpu_and_near_the_least_memory(test_data, name):
    session = ulna.Session(model_path(test_data, name))
    placement, memory = session.placement(), session.memory()
    assert memory.arena_bytes <= 1.1 * memory.lower_bound_bytes
    assert placement
    assert {item.op for item in placement if item.backend != "cpu"} <= WITHOUT_CPU_KERNEL


@pytest.mark.parametrize("name", ["tflm_mnist_lstm_float", "tflm_mnist_lstm_int8"])
def test_state_lasts_until_a_reset(test_data, name):
    session = ulna.Session(model_path(test_data, name))
    (info,) = session.inputs
    # A faint picture, so that what came before it can sway the answer.
    feed = [as_stored(np.full(info.shape, 0.05), info)]
    first, second = run(session, feed), run(session, feed)
    session.reset_state()
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(run(session, feed), first)


def test_int16x8_gives_its_published_output(test_data):
    name, golden = "arm_kws_dscnn_small_int16x8", test_data / "inputs" / "golden"
    session = ulna.Session(model_path(test_data, name))
    (result,) = run(session, [np.load(golden / f"{name}_input.npy")])
    # In steps of 1/32768. The published softmax comes from an interpolated table.
    np.testing.assert_allclose(result, np.load(golden / f"{name}_output.npy"), atol=8, rtol=0)


def on_a_portrait(test_data, name):
    """Ulna's results and LiteRT's, for models whose discrete choices make L2 errors a weak test."""
    path = model_path(test_data, name)
    session = ulna.Session(path)
    feed = samples(test_data, name, session, 0)
    return run(session, feed), litert(path, OPTIMISED_KERNELS).run(feed)


def test_ssd_finds_the_same_objects(test_data):
    results, expected = on_a_portrait(test_data, "ssd_mobilenet_v1_coco_uint8")
    confident = expected[2] > 0.55
    assert confident.any()
    for result, wanted in zip(results[:3], expected[:3], strict=True):
        np.testing.assert_allclose(result[confident], wanted[confident], atol=0.03)


def test_movenet_finds_the_same_joints(test_data):
    (result,), (wanted,) = on_a_portrait(test_data, "movenet_lightning_int8")
    confident = wanted[..., 2] > 0.5
    assert confident.any()
    np.testing.assert_allclose(result[confident][:, :2], wanted[confident][:, :2], atol=0.02)


def test_deeplab_labels_the_same_pixels(test_data):
    (result,), (wanted,) = on_a_portrait(test_data, "deeplabv3_mnv2_dm05_pascal_uint8")
    assert np.mean(result == wanted) > 0.99
