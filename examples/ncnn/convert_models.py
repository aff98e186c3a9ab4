#!/usr/bin/env python3
"""Converts four models to ncnn with pnnx, one for each kind of norm.

Each gives NAME.ncnn.param and NAME.ncnn.bin, an input (NAME.input.npy), and PyTorch's output for that
input (NAME.pytorch.npy), all for vknorm-ncnn-compare. The arrays have no batch axis, like ncnn's blobs.

Needs: pip install torch transformers diffusers pnnx
"""

import argparse
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKL
from pnnx import EXEC_PATH
from torch import Tensor, nn
from torch.jit._trace import (
    trace,
)  # pnnx reads TorchScript, and torch 2.16 no longer exports torch.jit.trace.
from transformers import AutoTokenizer, T5EncoderModel, WhisperFeatureExtractor, WhisperModel

ModelAndInput = tuple[nn.Module, Tensor]


class WhisperEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = WhisperModel.from_pretrained("openai/whisper-tiny", attn_implementation="sdpa").encoder

    def forward(self, log_mel: Tensor) -> Tensor:
        hidden: Tensor = self.encoder(log_mel, return_dict=False)[0]
        return hidden


class T5Encoder(nn.Module):
    """Takes token embeddings of one length, so that the position bias is a constant."""

    def __init__(self, model: T5EncoderModel, tokens: int) -> None:
        super().__init__()
        self.blocks = model.encoder.block
        self.final_norm = model.encoder.final_layer_norm
        self.position_bias = self.blocks[0].layer[0].SelfAttention.compute_bias(tokens, tokens).detach()

    def forward(self, hidden: Tensor) -> Tensor:
        for block in self.blocks:
            attention, feed_forward = block.layer
            hidden = feed_forward(attention(hidden, position_bias=self.position_bias)[0])
        normalized: Tensor = self.final_norm(hidden)
        return normalized


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        branch: Tensor = super().forward(x)
        return x + branch


def whisper_tiny() -> ModelAndInput:
    """Pretrained (OpenAI, Apache-2.0), on 30 seconds of a rising tone in noise."""
    seconds = np.arange(30 * 16000) / 16000
    audio = (
        0.3 * np.sin(2 * np.pi * (100 + 60 * seconds) * seconds) + 0.01 * torch.randn(len(seconds)).numpy()
    )
    features = WhisperFeatureExtractor()(audio, sampling_rate=16000, return_tensors="pt")
    return WhisperEncoder(), features.input_features


def t5_small() -> ModelAndInput:
    """Pretrained (Google, Apache-2.0), on 128 tokens of English."""
    name, tokens = "google-t5/t5-small", 128
    model = T5EncoderModel.from_pretrained(name, attn_implementation="sdpa")
    text = "summarize: " + "The ferry left at dawn, and by noon the island had sunk below the horizon. " * 10
    ids = AutoTokenizer.from_pretrained(name)(text, max_length=tokens, truncation=True, return_tensors="pt")
    return T5Encoder(model, tokens), model.shared(ids.input_ids)


def sd_vae() -> ModelAndInput:
    """The architecture of Stable Diffusion's VAE decoder with random weights, making a 256x256 image."""
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
    )
    return vae.decoder, torch.randn(1, 4, 32, 32)


def neural_style() -> ModelAndInput:
    """The image transformation network of Johnson et al. (2016) with random weights, on a 512x512 image."""

    def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Module]:
        return [nn.ReflectionPad2d(size // 2), nn.Conv2d(inputs, outputs, size, stride)]

    def normalized(inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Module]:
        return [*convolution(inputs, outputs, size, stride), nn.InstanceNorm2d(outputs, affine=True)]

    layers: list[nn.Module] = []
    for stage in ((3, 32, 9, 1), (32, 64, 3, 2), (64, 128, 3, 2)):
        layers += [*normalized(*stage), nn.ReLU()]
    layers += [Residual(*normalized(128, 128, 3), nn.ReLU(), *normalized(128, 128, 3)) for _ in range(5)]
    for channels in (128, 64):
        layers += [nn.Upsample(scale_factor=2), *normalized(channels, channels // 2, 3), nn.ReLU()]
    return nn.Sequential(*layers, *convolution(32, 3, 9)), torch.rand(1, 3, 512, 512)


MODELS: dict[str, Callable[[], ModelAndInput]] = {
    make.__name__: make for make in (whisper_tiny, t5_small, sd_vae, neural_style)
}


@torch.no_grad()
def convert(name: str, folder: Path, fp16_weights: bool) -> None:
    torch.manual_seed(0)
    model, example = MODELS[name]()
    model.eval()
    np.save(folder / f"{name}.input.npy", example[0].numpy())
    np.save(folder / f"{name}.pytorch.npy", model(example)[0].numpy())
    # pnnx leaves half a dozen other files beside its input.
    with tempfile.TemporaryDirectory() as work:
        trace(model, example, check_trace=False).save(f"{work}/{name}.pt")
        options = [f"inputshape={list(example.shape)}".replace(" ", ""), f"fp16={int(fp16_weights)}"]
        subprocess.run([EXEC_PATH, f"{name}.pt", *options], cwd=work, check=True)
        for suffix in ("param", "bin"):
            shutil.move(f"{work}/{name}.ncnn.{suffix}", folder / f"{name}.ncnn.{suffix}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the files go")
    parser.add_argument("--only", choices=MODELS, action="append", help="convert this model, not all four")
    parser.add_argument("--fp16-weights", action="store_true", help="halve the .bin files by rounding")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.only or MODELS:
        convert(name, arguments.folder, arguments.fp16_weights)


if __name__ == "__main__":
    main()
