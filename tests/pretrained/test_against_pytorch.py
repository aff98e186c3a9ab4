"""The operators and steps against PyTorch, on the activations and weights of pretrained models.

CI does not run this, since it downloads about a gigabyte. With torch, transformers and pytest installed:

    VKNORM=build/vknorm pytest tests/pretrained
"""

import os
import subprocess

import numpy as np
import pytest
import torch
from torch.nn import functional
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer
from transformers.models.convnextv2.modeling_convnextv2 import ConvNextV2GRN
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

PROGRAM = os.path.abspath(os.environ["VKNORM"])
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "The lighthouse keeper climbed the stairs each evening, counted 114 steps, and lit the lamp. " * 3

torch.set_grad_enabled(False)


def inputs_of_modules(model, *arguments):
    """Each module's first argument and its result, in float64, by the module's name."""
    seen = {}
    for name, module in model.named_modules():
        module.register_forward_hook(lambda _, given, result, name=name: seen.update({name: (given, result)}))
    model(*arguments)
    model.double()
    return lambda name, result=False: (seen[name][1] if result else seen[name][0][0]).double()


def picture():
    axis = torch.linspace(-1, 1, 224)
    radius = axis[:, None] ** 2 + axis**2
    return torch.stack([torch.sin(20 * radius), (radius < 0.4).float(), torch.cos(9 * axis[:, None] * axis)])[
        None
    ]


@pytest.fixture(scope="module")
def language():
    model = AutoModelForCausalLM.from_pretrained(LANGUAGE_MODEL, dtype=torch.float32)
    tokens = AutoTokenizer.from_pretrained(LANGUAGE_MODEL)(TEXT, return_tensors="pt").input_ids
    return model, inputs_of_modules(model, tokens)


@pytest.fixture(params=["", "--no-subgroups"])
def run(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(op, x, options="", output=True, **files):
        np.save("x", x.float().numpy())
        for name, tensor in files.items():
            np.save(name, tensor.float().numpy())
            options += f" --{name.replace('_', '-')} {name}.npy"
        line = f"run {op} x.npy {'-o y.npy' * output} {options} {request.param}"
        subprocess.run([PROGRAM, *line.split()], check=True)
        return torch.from_numpy(np.load("y.npy")).double() if output else None

    return run


def assert_close(got, expected, absolute=1e-5):
    torch.testing.assert_close(got, expected, rtol=1e-5, atol=absolute)


def heads(projection):
    return projection[0].unflatten(-1, (-1, 64))


def test_attention_and_logits(run, language):
    _, of = language
    queries, keys = (heads(of(f"model.layers.11.self_attn.{name}_proj", result=True)) for name in "qk")
    scores = torch.einsum("qhd,khd->hqk", queries, keys.repeat_interleave(3, 1)).float().double()
    mask = torch.full(scores.shape[1:], -torch.inf).triu(1)
    assert_close(
        run("softmax", scores, "--scale 0.125", residual=mask), (scores / 8 + mask).softmax(-1), 1e-10
    )
    logits = of("lm_head", result=True)[0]
    assert_close(run("softmax", logits), logits.softmax(-1), 1e-10)
    assert_close(run("logsoftmax", logits, "--axis 0"), logits.log_softmax(0))
    assert_close(run("logsoftmax", logits), logits.log_softmax(-1))


def test_l2norm_and_other_divisors(run, language):
    x = language[1]("model.layers.20.input_layernorm")
    assert_close(run("l2norm", x), functional.normalize(x, dim=-1))
    spread = x.std(-1, keepdim=True) + 1e-5
    assert_close(run("layernorm", x, "--eps-mode outside --correction 1 --keep-mean"), x / spread)


def test_rotary_embedding(run, language):
    model, of = language
    x = heads(of("model.layers.11.self_attn.q_proj", result=True))
    cos, sin = (table.double() for table in model.model.rotary_emb(x.float(), torch.arange(len(x))[None]))
    normalized = functional.rms_norm(x, (64,), eps=1e-5)
    expected = apply_rotary_pos_emb(normalized.transpose(0, 1)[None], normalized[:1, 0], cos, sin)[0][0]
    cos, sin = cos[0, :, None], sin[0, :, None]
    assert_close(run("rmsnorm", x, "--out-axes 1,0,2", rope_cos=cos, rope_sin=sin), expected)
    cos, sin = cos[..., :32], sin[..., :32]
    turned = torch.view_as_complex(normalized.unflatten(-1, (32, 2))) * torch.complex(cos, sin)
    y = run("rmsnorm", x, "--rope-interleaved", rope_cos=cos, rope_sin=sin)
    assert_close(y, torch.view_as_real(turned).flatten(-2))


def test_add_norm_rotate_and_quantize(run, language):
    model, of = language
    x, residual = of("model.layers.12.self_attn.o_proj", result=True), of("model.layers.12.input_layernorm")
    weight = model.model.layers[12].post_attention_layernorm.weight
    hadamard = torch.ones(1, 1, dtype=torch.float64)
    for _ in range(6):
        hadamard = torch.kron(torch.tensor([[1, 1], [1, -1]]), hadamard)
    normalized = functional.rms_norm((x + residual).float().double(), (576,), weight, 1e-5)
    options = "--out-dtype i8 --scale-out scales.npy"
    for op, source, more, files in [
        ("rmsnorm", x, "--rotate 64", {"residual": residual, "weight": weight}),
        ("fwht", normalized, "--block 64", {}),
    ]:
        steps = run(op, source, f"{options} {more}", **files)
        expected = (normalized.unflatten(-1, (-1, 64)) @ hadamard / 8).flatten(-2)
        scales = expected.abs().amax(-1, keepdim=True) / 127
        assert_close(torch.from_numpy(np.load("scales.npy")).double(), scales, 0)
        assert (steps - expected / scales).abs().max() <= 0.502


def test_layer_scale_and_further_steps(run):
    model = AutoModel.from_pretrained("facebook/dinov2-small")
    of, block = inputs_of_modules(model, picture()), model.encoder.layer[6]
    x, residual = of("encoder.layer.6.layer_scale1"), of("encoder.layer.6.norm1")
    files = {"gate": block.layer_scale1.lambda1, "residual": residual, "bias": block.norm2.bias}
    options = "--eps 1e-6 --mod-offset 0 --activation leaky-relu"
    y = run(
        "layernorm", x, options, mod_scale=residual[:, :1], add_after=x, weight=block.norm2.weight, **files
    )
    assert_close(
        y, functional.leaky_relu(block.norm2(block.layer_scale1(x) + residual) * residual[:, :1]) + x
    )


def test_grn(run):
    """ConvNeXt V2's module, on the activations and with the weights of a ResNet."""
    model = AutoModel.from_pretrained("microsoft/resnet-50")
    of = inputs_of_modules(model, picture())
    for stage in range(4):
        name = f"encoder.stages.{stage}.layers.1.layer.2"
        x, norm = of(name, result=True).permute(0, 2, 3, 1), model.get_submodule(name).normalization
        grn, files = ConvNextV2GRN(x.shape[-1]), {"weight": norm.weight, "bias": norm.bias}
        grn.weight, grn.bias = norm.weight, norm.bias
        assert_close(run("grn", x, "--channels-last", **files), grn(x))
        assert_close(run("grn", x.permute(0, 3, 1, 2), **files), grn(x).permute(0, 3, 1, 2))


def test_statistics_alone_and_given(run):
    model = AutoModel.from_pretrained("facebook/wav2vec2-base-960h").feature_extractor
    chirp = torch.sin(torch.linspace(0, 100, 16000) ** 2)[None]
    x, norm = inputs_of_modules(model, chirp)("conv_layers.0.layer_norm"), model.conv_layers[0].layer_norm
    run("groupnorm", x, "--groups 512 --mean-out mean.npy --rstd-out rstd.npy", output=False)
    given = "--groups 512 --mean-in mean.npy --rstd-in rstd.npy"
    assert_close(
        run("groupnorm", x[..., :1000], given, weight=norm.weight, bias=norm.bias), norm(x)[..., :1000]
    )
