"""Rebuild human.tsv.gz from Bioconductor's copy of NCBI Gene: python build.py org.Hs.eg.sqlite"""

import sqlite3
import sys
from pathlib import Path

import pandas as pd

QUERY = """
SELECT gene_id AS entrez_id, symbol,
    (SELECT group_concat(alias_symbol, '|') FROM alias WHERE _id = genes._id AND alias_symbol != symbol)
        AS aliases,
    coalesce(
        (SELECT group_concat(ensembl_id, '|') FROM ncbi2ensembl WHERE _id = genes._id),
        (SELECT group_concat(ensembl_id, '|') FROM ensembl JOIN chromosomes USING (_id)
            WHERE _id = genes._id AND chromosome = 'MT')
    ) AS ensembl_ids,
    (SELECT symbol FROM chromosomes WHERE _id = genes._id AND chromosome = 'MT') AS ncbi_symbol
FROM genes JOIN gene_info USING (_id) JOIN genetype USING (_id)
WHERE gene_type = 'protein-coding'
    OR (gene_type NOT IN ('biological-region', 'unknown') AND symbol NOT GLOB 'LOC[0-9]*')
ORDER BY symbol, CAST(gene_id AS INTEGER)
"""
# NCBI follows HGNC except in the mitochondrion, where its COX2 is HGNC's MT-CO2.
HGNC_SPELLING = {"^COX": "CO", "^CYTB": "CYB", "^TRN": "T"}

if __name__ == "__main__":
    table = pd.read_sql(QUERY, sqlite3.connect(sys.argv[1]))
    mitochondrial = "MT-" + table["ncbi_symbol"].dropna().replace(HGNC_SPELLING, regex=True)
    table.loc[mitochondrial.index, "symbol"] = mitochondrial
    target = Path(__file__).with_name("human.tsv.gz")
    table.to_csv(target, sep="\t", index=False, compression={"method": "gzip", "mtime": 0})
