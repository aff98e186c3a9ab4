"""Saves the input, the weights and PyTorch's output of one GPT-2 LayerNorm beside this script.

Needs `pip install torch transformers numpy`, and downloads the model.
"""

from pathlib import Path

import numpy as np
import torch
from transformers import AutoTokenizer, GPT2Model

MODEL = "openai-community/gpt2"
TEXT = (
    "A transformer normalizes its hidden states twice in every block, and a few of their channels "
    "are hundreds of times larger than all the others."
)


def main() -> None:
    model = GPT2Model.from_pretrained(MODEL).eval()
    norm = model.h[-1].ln_1
    arrays = {"weight": norm.weight, "bias": norm.bias}
    norm.register_forward_hook(lambda _, inputs, output: arrays.update(hidden=inputs[0], pytorch=output))
    with torch.no_grad():
        model(**AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt"))
    for name, tensor in arrays.items():
        np.save(Path(__file__).with_name(f"{name}.npy"), tensor.detach().numpy())


if __name__ == "__main__":
    main()
