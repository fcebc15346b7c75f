// What the page knows about a searched gene, in every group.
const ownCohort = data.reference ? ", in this cohort" : "";
const theReference = data.reference ? ", in the reference" : "";
const MAX_MATCHES = 40;

const createGeneHeading = (gene) => createElement("h3", { tabindex: -1 }, gene);
const listMatches = (matches) =>
  matches.slice(0, MAX_MATCHES).flatMap(({ gene, alias }) => [", ", createGeneLink(gene), alias && ` (${alias})`]).slice(1);

function renderGroupValues(gene) {
  const getGroupRows = (name, label) => getGeneRows(name, gene).filter((row) => row.group === label);
  const makeFractionAccessor = (change) => (row) => getGroupRows("changes", row.group).find((found) => found.change === change)?.fraction;
  const columns = [
    ...(getGeneRows("markers", gene).length ? [makeNumberColumn("Mean expression", (row) => getGroupRows("markers", row.group)[0]?.mean)] : []),
    ...(getGeneRows("changes", gene).some((row) => row.fraction !== null)
      ? [makePercentColumn("Gained", makeFractionAccessor("gain")), makePercentColumn("Lost", makeFractionAccessor("loss"))]
      : []),
  ];
  const rows = data.groups.map(({ label }) => ({ group: label }));
  return columns.length ? [createTable(`${gene}_levels`, `${gene} in ${hasSeveralGroups ? "each group" : "all patients"}${ownCohort}`, [groupColumn, ...columns], rows)] : [];
}

// The values of all groups side by side, and folded below them the intervals and q-values.
function renderEntriesByGroup(gene, kind, what, caption, partner, rows) {
  const found = groupEntries(kind, rows).sort((a, b) => (b[0].kind === "cis") - (a[0].kind === "cis"));
  if (!found.length) return [];
  const further = makeInferenceColumns(kind);
  const inFull = [partner, groupColumn, makeNumberColumn("Estimate", kind.field, kind.show), ...further];
  const heading = data.hasTests ? `Intervals and q-values of the ${what}` : `How often the ${what} recur`;
  return [
    createTable(`${gene}_${what}`, caption + theReference, makeWideColumns(kind, partner), found),
    further.length > 0 &&
      createElement("details", {}, createElement("summary", {}, heading), createTable(`${gene}_${what}_in_full`, `${gene}: ${what}`, inFull, found.flat())),
  ];
}

function describeExclusion() {
  const selection = data.hasGeneSelection ? `not among the ${nNetworkGenes.toLocaleString("en")} most informative genes` : "constant, repeated or tied at one value";
  return `It is in the data, but not in the network: ${data.reference ? "the reference did not fit it" : `it is ${selection}`}.`;
}

function renderGeneDetails(gene) {
  const { band, absent, factor, loading, in_network: isInNetwork } = genes.get(gene);
  const query = choices.query.trim();
  const rewired = getGeneRows("rewired_genes", gene)[0];
  const module = getGeneRows("coexpression_membership", gene)[0]?.module;
  const family = symbols.filter((row) => row.gene !== gene && row.key.startsWith(normalizeName(gene)));
  const neighbour = makeGeneColumn("Neighbour", (row) => getNeighbour(row, gene));
  const edges = renderEntriesByGroup(gene, EDGES, "edges", "Partial correlations", neighbour, getGeneRows("edge_values", gene));
  const slopes = renderEntriesByGroup(gene, SLOPES, "slopes", "Slopes", regulatorColumn, getGeneRows("slope_values", gene));
  const facts = [
    query.toUpperCase() !== gene.toUpperCase() && `${query} is another name for ${gene}.`,
    band && `It lies at ${band}.`,
    absent && "It was not measured in this cohort.",
    factor && `It loads most on ${factor}, at ${formatDecimals(loading)}.`,
    module && `It is in module ${module}.`,
    rewired &&
      `Its edges differ between ${getGroupName(rewired.group_a)} and ${getGroupName(rewired.group_b)} (q ${formatPvalue(rewired.qvalue)}).`,
    !isInNetwork && describeExclusion(),
    isInNetwork && !edges.length && `It has no edge${hasSeveralGroups ? " in any group" : ""}.`,
  ];
  return [
    createGeneHeading(gene),
    createNote(facts.filter(Boolean).join(" ")),
    family.length > 0 && createNote("Similar names: ", ...listMatches(family)),
    ...renderGroupValues(gene),
    ...edges,
    ...slopes,
    edges.length + slopes.length > 0 && createNote(BOLD_NOTE),
  ];
}

function renderSearchResults(query) {
  const matches = searchGenes(query);
  const analysed = `the ${formatCount(genes.size, "gene")} that ${genes.size === 1 ? "was" : "were"} analysed${data.geneSource && `, from ${data.geneSource}`}`;
  if (!matches.length) return [createElement("p", {}, `No gene matches “${query}” among ${analysed}. Other genes were not tested.`)];
  const count = matches.length > MAX_MATCHES ? `The first ${MAX_MATCHES} of ${matches.length} matches` : "Matches";
  return [createElement("p", { id: "matches" }, `${count} for “${query}” among ${analysed}: `, ...listMatches(matches))];
}

function renderHubs() {
  const { label, name } = data.groups[choices.group];
  const hubs = getRecords("hubs").filter((row) => row.group === label && row.degree > 0).slice(0, INITIAL_ROWS);
  const caption = `The genes with the most edges${hasSeveralGroups ? ` in ${name}` : ""}`;
  return hubs.length ? [createTable(`top_hubs${hasSeveralGroups ? `_${label}` : ""}`, caption, [makeGeneColumn("Gene", "gene"), makeCountColumn("Edges", "degree")], hubs)] : [];
}

registerView(["query", "group"], () => {
  const gene = getSelectedGene();
  const query = choices.query.trim();
  if (byId("search").value !== choices.query) byId("search").value = choices.query;
  const answer = gene !== null ? renderGeneDetails(gene) : query ? renderSearchResults(query) : renderHubs();
  byId("details").replaceChildren(...answer.filter(Boolean));
});
byId("search").addEventListener("input", (event) => replaceChoices({ query: event.target.value }));
// On a phone this leaves room for the answer between the box and the keyboard.
byId("search").addEventListener("focus", (event) => innerWidth <= 800 && event.target.scrollIntoView());
