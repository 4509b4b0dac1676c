import re
from pathlib import Path

import pytest

GUIDE = (Path(__file__).parents[2] / "docs" / "audit.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


@pytest.mark.parametrize("index", [0, 1])
def test_the_guides_examples_pass_their_own_assertions(index):
    exec(EXAMPLES[index], {"__name__": "__main__"})
