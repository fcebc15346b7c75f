import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "setup",
    [
        "import hetnet_omics",
        "import hetnet_omics; logging.basicConfig()",
        "logging.basicConfig(level='INFO'); import hetnet_omics",
    ],
)
def test_a_message_is_shown_once(setup):
    script = f"import logging; {setup}; logging.getLogger('hetnet_omics.tl').info('A message')"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stderr.count("A message") == 1
