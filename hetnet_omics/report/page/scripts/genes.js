// Finding the gene that the reader means, and the rows that tables have for it.
const genes = new Map(getRecords("genes").map((row) => [row.gene, row]));
const nNetworkGenes = getRecords("genes").filter((row) => row.in_network).length;
// Case and punctuation do not count, so HER-2 is HER2.
const normalizeName = (name) => name.toUpperCase().replace(/[^\p{L}\p{N}]/gu, "");
const symbols = [...genes.keys()].sort(collator.compare).map((gene) => ({ gene, key: normalizeName(gene) }));
const aliases = [...genes.values()].flatMap((row) =>
  row.aliases.split("|").filter(Boolean).map((alias) => ({ gene: row.gene, alias, key: normalizeName(alias) })),
);
const MIN_ALIAS_PREFIX = 3; // characters; a shorter one starts the aliases of many unrelated genes

// The one gene that a name means: its symbol, or else an alias that is not also the stem of a family, as ERBB is.
function resolveName(name) {
  const key = normalizeName(name);
  const findGenes = (names) => [...new Set(names.filter((row) => key && row.key === key).map((row) => row.gene))];
  const bySymbol = findGenes(symbols);
  const byAlias = findGenes(aliases);
  const isStem = symbols.some((row) => row.key.startsWith(key) && row.gene !== byAlias[0]);
  const found = bySymbol.length > 0 || isStem ? bySymbol : byAlias;
  return found.length === 1 ? found[0] : null;
}

// Names in a row, as in HER2/neu or "ERBB2 (HER2)", mean a gene if all that are known agree.
function getSelectedGene() {
  const query = choices.query.trim();
  if (genes.has(query)) return query;
  const named = new Set(query.split(/[/(),;]/).map(resolveName).filter(Boolean));
  return resolveName(query) ?? (named.size === 1 ? [...named][0] : null);
}

// Symbols that start with the text, then genes with such an alias, and then symbols that contain it.
function searchGenes(query) {
  const keys = query.split(/[/(),;]/).map(normalizeName).filter(Boolean);
  const matches = keys.flatMap((key) => [
    ...symbols.filter((row) => row.key.startsWith(key)),
    ...aliases.filter((row) => row.key === key),
    ...aliases.filter((row) => key.length >= MIN_ALIAS_PREFIX && row.key.startsWith(key)),
    ...symbols.filter((row) => row.key.includes(key)),
  ]);
  return [...groupBy(matches, (row) => row.gene).values()].map(([best]) => best);
}

const indices = {};
function getGeneRows(name, gene) {
  indices[name] ??= groupBy(getRecords(name), (row) => row.gene ?? [row.gene_a, row.gene_b]);
  return indices[name].get(gene) ?? [];
}

const getNeighbour = (edge, gene) => (edge.gene_a === gene ? edge.gene_b : edge.gene_a);

document.addEventListener("click", (event) => {
  const gene = event.target.closest("[data-gene]")?.dataset.gene;
  if (gene === undefined) return;
  event.preventDefault();
  const isOnGraph = byId("network").contains(event.target);
  pushChoices({ query: isOnGraph && gene === getSelectedGene() ? "" : gene });
  // The answer comes into view and takes the focus, unless it is already beside the graph.
  const heading = byId("details").querySelector("h3");
  const top = heading?.getBoundingClientRect().top;
  if (!heading || (isOnGraph && top > 0 && top < innerHeight / 2)) return;
  byId("lookup").scrollIntoView();
  heading.focus({ preventScroll: true });
});
