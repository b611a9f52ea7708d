// Reads a query, or a note's text, as the analyser that made the index does.

import { porterStem } from "./stemmer.js";

const PLAIN = { ø: "o", ł: "l", đ: "d", ħ: "h", ı: "i", æ: "ae", œ: "oe", ß: "ss", ς: "σ" };
const ACCENTS = /(?=\p{M})[\u02ff-\u06ff]|\p{Variation_Selector}|[\u00ad\u0640]/gu;
const QUERY_PART =
  /(?<!\S)(-)?(tag|path):(?:"([^"]+)"|([^\s"]+))|(?<![^\s\]])(-)?\[([^[\]:]+):(?!\/\/)((?:[^[\]]|\[\[[^[\]]*\]\])*)\](?!\()|"([^"]*)"|([^\s"]+)/g;
const WORD_BREAK = /['’]s\b|[&,;!?()[\]{}<>|=*—–…、。]/;
// What the tokenizer would cut down to a letter, or the stemmer to a stop word.
const RESPELT = [
  ["++", "0plusplus"],
  ["#", "0sharp"],
  [/^ate$/, "eat"],
  [/^ones?$/, "one0"],
  [/^us(?:e[ds]?|ing|eful)$/, "use0"],
];
// Within a sentence, "Will" and "US" are names.
const CAPITALISED = /(?<=[a-z,] )[A-Z][A-Za-z]+|\bWill(?=['’]s\b|\W*$)/g;
const LONGEST_ENDING = 6;

export function plainLetters(text) {
  const bare = text.normalize("NFKD").toLowerCase().replace(ACCENTS, "");
  return bare.replace(/[øłđħıæœßς]/g, (letter) => PLAIN[letter]).normalize("NFC");
}

export class Analyser {
  constructor({ terms, letters, stopWords, commonWords, unspaced, language }) {
    const each = [...letters];
    this.letters = new Map(terms.split(" ").map((term, at) => [term, each[at]]));
    this.commonWords = new Set(commonWords.map(plainLetters));
    const small = [...this.commonWords].filter((word) => language && word.length <= 3);
    this.stopWords = new Set([...stopWords, ...small]);
    this.language = language;
    this.known = new Map();
    const letter = "[\\p{L}\\p{N}\\p{Co}\\u{1f000}-\\u{1faff}]";
    const spaced = `(?![${unspaced}])${letter}`;
    this.token = new RegExp(
      `[a-z]\\+\\+|[a-g]#(?![\\w^])|(?:${spaced}|[\\u0300-\\u036f])+|${letter}`,
      "giu",
    );
    this.unspacedRun = new RegExp(`([${unspaced}]+)`, "u");
  }

  // The index's letter for a token, or "?" if no note has it in any form.
  letterOf(token) {
    if (!this.known.has(token)) {
      const respell = (word, [pattern, spelling]) => word.replace(pattern, spelling);
      const word = RESPELT.reduce(respell, plainLetters(token));
      // The page has no other language's stemmer, and takes the longest stem that starts the word.
      const shortest = this.language ? Math.max(3, word.length - LONGEST_ENDING) : word.length;
      let letter = this.letters.get(porterStem(word));
      for (let end = word.length - 1; !letter && end >= shortest; end--)
        letter = this.letters.get(porterStem(word.slice(0, end)));
      this.known.set(token, letter ?? "?");
    }
    return this.known.get(token);
  }

  tokensIn(text) {
    return [...text.matchAll(this.token)];
  }

  encode(text) {
    return this.tokensIn(plainLetters(text))
      .map(([token]) => this.letterOf(token))
      .join("");
  }

  // In a script without spaces, each pair of characters counts as a word.
  wordsIn(text) {
    const pieces = text.split(WORD_BREAK).flatMap((piece) =>
      piece.split(this.unspacedRun).flatMap((run, at) => {
        const all = [...run];
        return at % 2 && all.length > 1 ? all.slice(1).map((last, n) => all[n] + last) : run;
      }),
    );
    return pieces.filter((piece) => this.encode(piece));
  }

  // `words`, `phrases` and the `common` words are in the index's letters.
  parse(text) {
    const [words, phrases, filters] = [[], [], []];
    for (const part of plainLetters(text).replace(/[“”„]/g, '"').matchAll(QUERY_PART)) {
      const [, minus, operator, quoted, bare, without, name, value, phrase, word] = part;
      const isNegated = Boolean(minus ?? without);
      if (operator) filters.push({ operator, value: quoted ?? bare, isNegated });
      else if (name) filters.push({ name, value: value.replace(/^[ "]+|[ "]+$/g, ""), isNegated });
      else if (word) words.push(...this.wordsIn(word));
      else if (this.encode(phrase)) phrases.push(phrase);
    }
    const names = new Set(text.match(CAPITALISED)?.map(plainLetters));
    const isTitle = !/(?<!\p{L})\p{Ll}/u.test(text);
    const isSmall = (word) => this.stopWords.has(word) && (isTitle || !names.has(word));
    const telling = words.filter((word) => !isSmall(word.replace(/^[.:'`]+|[.:'`]+$/g, "")));
    const encoded = (texts) => [...new Set(texts.map((each) => this.encode(each)))];
    return {
      words: encoded(telling.length || phrases.length ? telling : words),
      phrases: encoded(phrases),
      common: encoded(words.filter((word) => this.commonWords.has(word))),
      filters,
    };
  }
}
