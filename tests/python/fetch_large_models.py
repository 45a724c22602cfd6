"""Downloads or exports the models that the tests marked `large` run.

    python tests/python/fetch_large_models.py FOLDER

It needs torch, torchvision, transformers, onnx and huggingface_hub, and keeps existing files.
Point ULNA_LARGE_MODELS at the folder to run the tests.
"""

import argparse
import shutil
from pathlib import Path

import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download


def download(repository, name):
    return lambda path: shutil.copyfile(hf_hub_download(repository, name), path)


def export(module, path, inputs, outputs, open_axes):
    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=open_axes,
        opset_version=17,
        dynamo=False,
    )


def export_torchvision(name):
    """With random weights, and batch statistics that keep the signal alive through them."""

    def make(path):
        torch.manual_seed(0)
        model = torchvision.models.get_model(name).train()
        with torch.no_grad():
            for _ in range(30):
                model(torch.randn(2, 3, 96, 96))
        export(model, path, {"image": torch.zeros(1, 3, 224, 224)}, ["logits"], {})

    return make


def export_vit(path):
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    inputs = {"pixel_values": torch.zeros(1, 3, 224, 224)}
    export(model, path, inputs, ["logits"], {"pixel_values": {0: "batch"}})


def export_whisper_encoder(path):
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    inputs = {"input_features": torch.zeros(1, 80, 3000)}
    export(model, path, inputs, ["last_hidden_state"], {"input_features": {0: "batch"}})


class CachedDecoder(torch.nn.Module):
    """Takes and gives the key-value cache as plain tensors: key 0, value 0, key 1 and so on."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask, position_ids, *past):
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = self.model(
            input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            past_key_values=cache,
        ).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def export_distilgpt2(path):
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    config = model.config
    parts = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]
    inputs = {
        "input_ids": torch.zeros(1, 3, dtype=torch.int64),
        "attention_mask": torch.ones(1, 5, dtype=torch.int64),
        "position_ids": torch.arange(2, 5)[None],
    }
    open_axes = {name: {0: "batch", 1: f"{name}_length"} for name in inputs}
    for part in parts:
        inputs[f"past.{part}"] = torch.zeros(1, config.n_head, 2, config.n_embd // config.n_head)
        open_axes[f"past.{part}"] = {0: "batch", 2: "past_length"}
    outputs = ["logits", *(f"present.{part}" for part in parts)]
    export(CachedDecoder(model), path, inputs, outputs, open_axes)


MODELS = {
    "minilm.onnx": download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "piper.onnx": download(
        "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    ),
    "whisper_tiny_encoder.onnx": export_whisper_encoder,
    "distilgpt2.onnx": export_distilgpt2,
    "vit_base.onnx": export_vit,
    "mobilenet_v2.onnx": export_torchvision("mobilenet_v2"),
    "resnet50.onnx": export_torchvision("resnet50"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in MODELS.items():
        if not (folder / name).exists():
            unfinished = folder / f"{name}.part"
            make(unfinished)
            unfinished.rename(folder / name)


if __name__ == "__main__":
    main()
