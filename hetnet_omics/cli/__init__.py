"""The ``hetnet-omics`` command. The subpackages load on first use, which keeps ``--help`` quick."""

from ._commands import main

__all__ = ["main"]
