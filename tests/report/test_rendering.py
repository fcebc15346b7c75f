"""Saving a figure in several formats."""

import io

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

from hetnet_omics.pl._drawing.style import get_figure
from hetnet_omics.report._rendering import FILE_FORMATS, PAGE_FORMATS, render_figure


def draw_figure():
    figure = get_figure(None, (4, 2))
    left, right = figure.subplots(1, 2)
    left.barh(["A long label", "B"], [1, 3])
    figure.colorbar(right.imshow(np.eye(4)), label="Łódź")
    return figure


def read_pixels(file):
    return np.asarray(Image.open(file))


def test_a_figure_is_laid_out_as_by_savefig_and_drawn_once_for_each_format():
    draws = []

    def draw_and_count():
        figure = draw_figure()
        figure.canvas.mpl_connect("draw_event", draws.append)
        return figure

    with plt.rc_context({"figure.constrained_layout.use": True}):
        files = render_figure(draw_and_count, [*PAGE_FORMATS, *FILE_FORMATS]).files
    assert len(draws) == 3
    assert ">Łódź</text>" in files["svg"].decode()
    with plt.rc_context({"text.hinting": "no_hinting"}):
        figure = draw_figure()
        figure.savefig(expected := io.BytesIO(), format="png", dpi=300)
    plt.close(figure)
    np.testing.assert_array_equal(read_pixels(io.BytesIO(files["png"])), read_pixels(expected))
