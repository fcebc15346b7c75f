"""The code on the front pages runs as it is printed."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.usefixtures("shared_data")
@pytest.mark.parametrize("page", ["README.md", "docs/index.md"])
def test_python_blocks_run(page, tmp_path, monkeypatch):
    runpy.run_path(ROOT / "tutorials" / "excerpts.py")["fill_cache"](tmp_path / "cache")
    monkeypatch.setenv("HETNET_OMICS_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr("pooch.HTTPDownloader", None)
    monkeypatch.chdir(tmp_path)
    text = (ROOT / page).read_text(encoding="utf-8")
    names = {}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        exec(compile(block, page, "exec"), names)
    plt.close("all")
    assert names["adata"].obs["hetcggm"].nunique() > 1
