"""The C and C++ in the docs comes from the examples, which are compiled and run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = [path for path in (ROOT / "examples").rglob("*") if path.suffix in {".c", ".cpp", ".h"}]
CODE_BLOCK = re.compile(r"^```(?:c|cpp)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SNIPPETS = [
    pytest.param(snippet, id=f"{page.name}-{number}")
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    for number, snippet in enumerate(CODE_BLOCK.findall(page.read_text()), 1)
]


def code_lines(text):
    lines = re.sub(r"//[^\n]*|/\*.*?\*/", "", text, flags=re.S).splitlines()
    return [line.strip() for line in lines if line.strip()]


def appear_in_order(lines, example):
    rest = iter(code_lines(example.read_text()))
    return all(line in rest for line in lines)


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_snippet_is_part_of_an_example(snippet):
    assert any(appear_in_order(code_lines(snippet), example) for example in EXAMPLES)
