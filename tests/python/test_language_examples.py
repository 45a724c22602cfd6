"""The chat and the transcript in examples/language.

Tiny seeded models with the real ones' inputs and outputs show that each example gives the tokens of
a plain loop on ONNX Runtime. The real ones are used if ULNA_LANGUAGE_MODELS names their folder.
"""

import json
import os
import runpy
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from folders import ROOT
from onnx_case import floats, ints, runtime_session

EXAMPLES = ROOT / "examples/language"
HEADER = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>'
ROTATIONS = {"cos": np.cos(floats(1024, 8)), "sin": np.sin(floats(1024, 8))}


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments, lines=()):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", lines)
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def save_tokenizer(folder, special):
    """A token for each printable character, after the special ones."""
    characters = [chr(code) for code in range(32, 127)] + ["\n"]
    vocabulary = {text: token for token, text in enumerate(special + characters)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary))
    tokenizer.pre_tokenizer = pre_tokenizers.FixedLength(1)
    tokenizer.decoder = decoders.Fuse()
    tokenizer.add_special_tokens(special)
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


def save_model(path, text, **constants):
    model = parser.parse_model(HEADER + text)
    model.graph.initializer.extend(
        numpy_helper.from_array(x, name) for name, x in constants.items()
    )
    onnx.save(model, path)
    return model


def tiny_chat_model(folder, vocabulary):
    decoder = {"num_hidden_layers": 1, "num_key_value_heads": 1, "head_size": 16}
    config = {"decoder": decoder, "eos_token_id": 1, "context_length": 1024}
    (folder / "genai_config.json").write_text(json.dumps({"model": config}))
    text = """g (int64[B, L] input_ids, int64[B, T] attention_mask,
            float[B, 1, P, D] "past_key_values.0.key", float[B, 1, P, D] "past_key_values.0.value")
        => (float[B, L, V] logits,
            float[B, 1, T, D] "present.0.key", float[B, 1, T, D] "present.0.value") {
        qkv = Gather(table, input_ids)
        count = ReduceSum<keepdims = 0>(attention_mask, one) last = Sub(count, one)
        lasts = Cast<to = 6>(last) total = Squeeze(count) total32 = Cast<to = 6>(total)
        y, "present.0.key", "present.0.value" = com.microsoft.GroupQueryAttention
            <num_heads = 2, kv_num_heads = 1, do_rotary = 1>
            (qkv, "", "", "past_key_values.0.key", "past_key_values.0.value",
             lasts, total32, cos, sin)
        logits = MatMul(y, head) }"""
    constants = {"table": floats(vocabulary, 64) * 2, "head": floats(32, vocabulary), **ROTATIONS}
    return save_model(folder / "model.onnx", text, one=ints(1), **constants)


def test_the_chat_remembers_its_earlier_turns(example, tmp_path):
    tokenizer = save_tokenizer(tmp_path, ["<|im_start|>", "<|im_end|>"])
    model = tiny_chat_model(tmp_path, tokenizer.get_vocab_size())
    session = runtime_session(model)
    empty = {f"past_key_values.0.{part}": floats(1, 1, 0, 16) for part in ("key", "value")}
    questions = ["Is this long enough to be read in two pieces? " * 3, "And then?"]
    text, expected = tokenizer.encode("<|im_start|>system\nYou are a helpful assistant.").ids, ""
    for question in questions:
        turn = (
            f"<|im_end|>\n<|im_start|>user\n{question.strip()}<|im_end|>\n<|im_start|>assistant\n"
        )
        text += tokenizer.encode(turn).ids
        for _ in range(256):
            inputs = {"input_ids": ints(text), "attention_mask": np.ones_like(ints(text))}
            token = int(session.run(None, inputs | empty)[0][0, -1].argmax())
            if token == 1:
                break
            text.append(token)
            expected += tokenizer.decode([token])
        expected += "\n"
    assert len(set(expected)) > 10
    assert example("chat.py", tmp_path, lines=questions) == expected


def tiny_whisper(folder, vocabulary):
    """Returns the encoder, and the decoder that has no cache."""
    config = {"decoder_layers": 1, "num_mel_bins": 80, "eos_token_id": 0}
    (folder / "config.json").write_text(json.dumps(config))
    text = """g (float[B, 80, 3000] input_features) => (float[B, 80, 8] last_hidden_state) {
        last_hidden_state = MatMul(input_features, w) }"""
    encoder = save_model(folder / "encoder_model.onnx", text, w=floats(3000, 8) / 50)

    def caches(name, kind, length):
        return ", ".join(
            f'float[B, 1, {length}, 8] "{name}.0.{kind}.{x}"' for x in ("key", "value")
        )

    # It attends to its own tokens and the sound together, and only for its last token.
    def decoder(inputs, outputs, nodes, heard):
        return f"""g (int64[B, L] input_ids, {inputs})
            => (float[B, 1, V] logits, {caches("present", "decoder", "T")} {outputs}) {{
            ids = Unsqueeze(input_ids, one) k = Gather(keys, ids) v = Gather(values, ids) {nodes}
            all_k = Concat<axis = 2>("present.0.decoder.key", "{heard}.0.encoder.key")
            all_v = Concat<axis = 2>("present.0.decoder.value", "{heard}.0.encoder.value")
            q = Gather<axis = 2>(v, last) kt = Transpose<perm = [0, 1, 3, 2]>(all_k)
            s = MatMul(q, kt) p = Softmax(s) a = MatMul(p, all_v) y = Squeeze(a, one)
            logits = MatMul(y, head) }}"""

    constants = {"keys": floats(vocabulary, 8), "values": floats(vocabulary, 8, seed=1)}
    constants |= {"head": floats(8, vocabulary), "one": ints(1), "last": ints(-1)}
    nodes = """ "present.0.decoder.key" = Identity(k) "present.0.decoder.value" = Identity(v)
        "present.0.encoder.key" = Unsqueeze(encoder_hidden_states, one)
        "present.0.encoder.value" = Neg("present.0.encoder.key") """
    outputs = ", " + caches("present", "encoder", 80)
    text = decoder("float[B, 80, 8] encoder_hidden_states", outputs, nodes, "present")
    first_step = save_model(folder / "decoder_model.onnx", text, **constants)
    nodes = """ "present.0.decoder.key" = Concat<axis = 2>("past_key_values.0.decoder.key", k)
        "present.0.decoder.value" = Concat<axis = 2>("past_key_values.0.decoder.value", v) """
    past = caches("past_key_values", "decoder", "P"), caches("past_key_values", "encoder", 80)
    text = decoder(", ".join(past), "", nodes, "past_key_values")
    save_model(folder / "decoder_with_past_model.onnx", text, **constants)
    return encoder, first_step


def write_wav(path, samples, rate=16_000):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())


def test_the_transcript_has_a_line_for_each_30_seconds(example, tmp_path):
    prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    tokenizer = save_tokenizer(tmp_path, ["<|endoftext|>", *prompt])
    encoder, decoder = map(runtime_session, tiny_whisper(tmp_path, tokenizer.get_vocab_size()))
    samples = np.round(floats(500_000) * 1000)
    write_wav(tmp_path / "sound.wav", samples)
    log_mel = runpy.run_path(str(EXAMPLES / "transcribe.py"))["log_mel"]
    expected = ""
    for clip in np.split(samples / 32768, [480_000]):
        (heard,) = encoder.run(None, {"input_features": log_mel(clip, 80)})
        text = [1, 2, 3, 4]
        while text[-1] != 0 and len(text) < 4 + 224:
            inputs = {"input_ids": ints(text), "encoder_hidden_states": heard}
            text.append(int(decoder.run(None, inputs)[0].argmax()))
        expected += tokenizer.decode(text).strip() + "\n"
    assert len(set(expected)) > 5
    assert example("transcribe.py", tmp_path, tmp_path / "sound.wav") == expected


def test_sound_at_another_rate_is_refused(example, tmp_path):
    write_wav(tmp_path / "sound.wav", np.zeros(10), rate=44_100)
    with pytest.raises(SystemExit, match="16000 Hz"):
        example("transcribe.py", tmp_path, tmp_path / "sound.wav")


@pytest.fixture
def real_models():
    if "ULNA_LANGUAGE_MODELS" not in os.environ:
        pytest.skip("needs the real models: scripts/check_release.sh language")
    return Path(os.environ["ULNA_LANGUAGE_MODELS"])


def test_smollm2_answers(example, real_models):
    # In 4 bits, many questions end in a tie between tokens. Here each leads by far more than the
    # rounding of activations can move it.
    lines = ["Which city is the capital of Japan?", "And of Italy?"]
    answers = example("chat.py", real_models / "int4", lines=lines)
    assert 0 <= answers.find("Tokyo") < answers.find("Rome")


def test_genai_completes_a_text_on_the_provider(real_models):
    pytest.importorskip("onnxruntime_genai", reason="needs scripts/setup.sh bench")
    # In a process of its own, since other tests register the provider too.
    command = [EXAMPLES / "genai_on_ulna.py", real_models / "fp32", "The capital of France is"]
    assert "Paris" in subprocess.check_output([sys.executable, *command], text=True)


def test_whisper_hears_a_word(example, real_models, test_data):
    sound = test_data / "inputs/audio/yes_1000ms.wav"
    assert "yes" in example("transcribe.py", real_models / "whisper", sound).lower()
