// Scores the sections of the index as `vault-tools search` does, by their words alone.

const LABEL_WEIGHTS = { names: 2, heading: 1 };
// A section whose title or heading holds the whole query is about it; others only mention it.
const TITLED = 1.5;
// A stored answer has every word of its question, and is still not the evidence.
const COPY = 0.25;
// What a word such as "during" counts for. It makes a match only if the query has no other.
const COMMON = 0.2;
// Of a long query only the rarest words count, and one in many sections only among the few rarest.
const MOST_WORDS = 12;
const [MANY_SECTIONS, FEW_WORDS] = [10000, 5];

function rarity(holding, total) {
  return Math.log(1 + (total - holding + 0.5) / (holding + 0.5));
}

function timesIn(text, word) {
  let times = 0;
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) times++;
  return times;
}

// BM25 over some columns of the sections.
class Scorer {
  constructor(sections, weights) {
    this.sections = sections;
    this.weights = Object.entries(weights);
    this.known = new Map(); // A query that is being typed repeats its first words.
    const lengthOf = (section) => d3.sum(this.weights, ([name]) => section[name].length);
    this.lengths = sections.map(lengthOf);
    this.usualLength = d3.mean(this.lengths) || 1;
  }

  scores(word, admits = () => true) {
    if (this.known.has(word)) return this.known.get(word);
    const found = new Map();
    this.known.set(word, found);
    for (const [at, section] of this.sections.entries()) {
      let times = 0;
      for (const [name, weight] of this.weights) times += weight * timesIn(section[name], word);
      if (times && admits(section))
        found.set(section, times / (times + 0.3 + (0.9 * this.lengths[at]) / this.usualLength));
    }
    const worth = rarity(found.size, this.sections.length);
    for (const [section, strength] of found) found.set(section, worth * strength);
    return found;
  }
}

export class Ranking {
  constructor({ rows, columns, weights }) {
    const [texts, names] = [columns.split(" "), Object.keys(weights)];
    this.sections = rows.map(([file, line, isCopy], row) => {
      const section = { file, line, weight: isCopy ? COPY : 1 };
      for (const [at, name] of names.entries()) section[name] = texts[row * names.length + at];
      return section;
    });
    // A word in the headings above raises a match, but does not make one.
    this.own = names.filter((name) => name !== "context");
    this.all = names;
    this.text = new Scorer(this.sections, weights);
    this.labels = new Scorer(this.sections, LABEL_WEIGHTS);
  }

  // The terms that count. As `_telling_words` in retrieval/ranking.py.
  chosen(terms, worth) {
    const count = (term) => this.text.scores(term).size;
    const byRarity = (term) => -worth(term) * rarity(count(term), this.sections.length);
    const rarest = d3.sort(terms.filter(count), byRarity).slice(0, MOST_WORDS);
    const isMinor = (term) =>
      worth(term) < d3.max(terms, worth) || rarest.indexOf(term) >= FEW_WORDS;
    const isKept = (term) =>
      rarest.includes(term) && !(count(term) > MANY_SECTIONS && isMinor(term));
    return terms.filter((term) => !count(term) || isKept(term));
  }

  // The best section of each note that has every phrase, or else any word. The best come first.
  rank({ words, phrases, common }) {
    const worth = (term) => (common.includes(term) ? COMMON : 1);
    const terms = this.chosen([...new Set([...phrases, ...words])], worth);
    const inText = terms.map((term) => this.text.scores(term));
    const inLabels = terms.map((term) => this.labels.scores(term, ({ weight }) => weight === 1));
    const has = (section, names, term) => names.some((name) => section[name].includes(term));
    const telling = terms.filter((term) => !common.includes(term));
    const fits = (section) =>
      phrases.every((phrase) => has(section, this.all, phrase)) &&
      (telling.length ? telling : terms).some((term) => has(section, this.own, term));
    const totals = new Map();
    for (const [at, term] of terms.entries()) {
      for (const [section, score] of [...inText[at], ...inLabels[at]])
        totals.set(section, worth(term) * score + (totals.get(section) ?? 0));
    }
    const scoreOf = (section) =>
      (totals.get(section) ?? 0) *
      section.weight *
      (inLabels.every((scores) => scores.has(section)) ? TITLED : 1);
    const found = this.sections.filter((each) => !terms.length || (totals.has(each) && fits(each)));
    const best = new Map();
    for (const section of d3.sort(found, (each) => -scoreOf(each)))
      if (!best.has(section.file)) best.set(section.file, section);
    return [...best.values()];
  }
}
