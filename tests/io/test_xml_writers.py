"""Workbooks and GraphML stay readable, whatever the names and sizes."""

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd

import hetnet_omics as ho
from hetnet_omics._text import spreadsheet, workbook


def test_illegal_characters_are_spelled_out(tmp_path):
    adata = ho.datasets.simulate("S1", n_genes=4, n_regulators=4, group_sizes=(40, 40))
    adata.var_names = ["A\x01", "A\x02", "B\uffff", "β🧬"]
    adata.obs["label"] = adata.obs["true_group"].cat.rename_categories(["one\x0b", "two"])
    ho.tl.hetcggm(adata, known_groups="label", n_jobs=1)
    expected = [r"A\x01", r"A\x02", r"B\uffff", "β🧬"]

    for group in (None, "one\x0b"):
        ho.io.write_networks(adata, tmp_path / "network.graphml", group=group, fdr=None)
        assert list(nx.read_graphml(tmp_path / "network.graphml")) == expected
    spreadsheet.write_table(pd.DataFrame({"gene\ufffe": adata.var_names}), tmp_path / "genes.xlsx")
    assert pd.read_excel(tmp_path / "genes.xlsx")[r"gene\ufffe"].tolist() == expected


def test_a_large_table_continues_on_further_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "_MAX_SHEET_ROWS", 4)
    table = pd.DataFrame({"value": range(7)})
    (tmp_path / "tables.xlsx").write_bytes(workbook.build_workbook({"edges": table, "empty": table[:0]}))
    sheets = pd.read_excel(tmp_path / "tables.xlsx", sheet_name=None)
    assert {name: sheet["value"].tolist() for name, sheet in sheets.items()} == {
        "edges": [0, 1, 2],
        "edges (2)": [3, 4, 5],
        "edges (3)": [6],
        "empty": [],
    }


def test_a_long_text_is_truncated_with_a_warning(tmp_path, caplog):
    spreadsheet.write_table(pd.DataFrame({"text": ["x" * 32_767, "🧬" * 20_000]}), tmp_path / "table.xlsx")
    actual = pd.read_excel(tmp_path / "table.xlsx")["text"].tolist()
    assert actual == ["x" * 32_767, "🧬" * 16_383 + "…"]
    assert caplog.text.count("truncated") == 1


def test_every_type_of_column_survives_in_both_formats(tmp_path):
    table = pd.DataFrame(
        {
            "float": [1 / 3, np.nan, 1e-300],
            "single": np.array([0.5, 2, np.nan], dtype=np.float32),
            "infinite": [np.inf, -np.inf, 1.5],
            "count": pd.array([1, None, -3], dtype="Int64"),
            "flag": pd.array([True, None, False], dtype="boolean"),
            "a <b>": pd.Categorical(["<r>x & y</r>", None, ' "padded"\t']),
            "mixed": [1, True, "=1"],
        }
    )
    spreadsheet.write_table(table, tmp_path / "table.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "table.xlsx").active
    assert sheet.freeze_panes == "A2"
    assert list(sheet.values) == [
        tuple(table.columns),
        (1 / 3, 0.5, "inf", 1, True, "<r>x & y</r>", 1),
        (None, 2, "-inf", None, None, None, True),
        (1e-300, None, 1.5, -3, False, ' "padded"\t', "=1"),
    ]
    assert [cell.data_type for cell in sheet["G"][1:]] == ["n", "b", "s"]
    spreadsheet.write_table(table, tmp_path / "table.tsv")
    expected = table.assign(flag=["TRUE", None, "FALSE"], mixed=[1, "TRUE", "'=1"])
    assert (tmp_path / "table.tsv").read_text() == expected.to_csv(sep="\t", index=False, lineterminator="\n")
