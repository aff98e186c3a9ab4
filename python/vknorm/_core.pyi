from typing import Any

import numpy as np

version: str
operators: list[str]
parameters: list[str]
operands: list[str]
results: list[str]

class Device:
    def __init__(self, index: int | None, /) -> None: ...
    def never_close(self) -> None: ...
    def run(
        self, op: str, input: np.ndarray, wanted: list[str], /, **keywords: Any
    ) -> dict[str, np.ndarray]: ...
