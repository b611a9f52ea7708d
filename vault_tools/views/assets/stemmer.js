// Porter's algorithm as SQLite has it. The index holds its stems, and a query may have any form.

const pairs = (text) => text.split(" ").map((pair) => `${pair}:`.split(":"));
const DERIVED = pairs(
  "ational:ate tional:tion enci:ence anci:ance izer:ize logi:log bli:ble alli:al entli:ent eli:e " +
    "ousli:ous ization:ize ation:ate ator:ate alism:al iveness:ive fulness:ful ousness:ous " +
    "aliti:al iviti:ive biliti:ble",
);
const DERIVED_AGAIN = pairs("icate:ic ative alize:al iciti:ic ical:ic ful ness");
const ENDINGS = pairs(
  "al ance ence er ic able ible ant ement ment ent ion ou ism ate iti ous ive ize",
);

// A `v` for each vowel and a `c` for each consonant.
function shapeOf(word) {
  let shape = "";
  for (const letter of word)
    shape += "aeiou".includes(letter) || (letter === "y" && shape.endsWith("c")) ? "v" : "c";
  return shape;
}

const syllablesIn = (word) => shapeOf(word).split("vc").length - 1;
const isShort = (word) =>
  syllablesIn(word) === 1 && shapeOf(word).endsWith("cvc") && !/[wxy]$/.test(word);

// Only the longest ending that fits is tried.
function replaceEnding(word, rules, fewestSyllables) {
  const fitting = rules.filter(([ending]) => word.endsWith(ending) && word !== ending);
  if (!fitting.length) return word;
  const [ending, replacement] = fitting.reduce((a, b) => (b[0].length > a[0].length ? b : a));
  const rest = word.slice(0, -ending.length);
  const isKept = syllablesIn(rest) < fewestSyllables || (ending === "ion" && !/[st]$/.test(rest));
  return isKept ? word : rest + replacement;
}

function withoutInflection(word) {
  if (/.eed$/.test(word)) return replaceEnding(word, [["eed", "ee"]], 1);
  const rest = word.replace(/(?:ed|ing)$/, "");
  if (rest === word || !shapeOf(rest).includes("v")) return word;
  if (/.(?:at|bl|iz)$/.test(rest) || isShort(rest)) return `${rest}e`;
  return rest.replace(/([b-df-hjkmnp-rtv-y0-9])\1$/, "$1");
}

export function porterStem(token) {
  if (token.length < 3 || token.length > 64) return token;
  let word = withoutInflection(token.replace(/(?<=.ss|.i)es$|(?<!s)s$/, ""));
  if (word.endsWith("y") && shapeOf(word.slice(0, -1)).includes("v"))
    word = `${word.slice(0, -1)}i`;
  word = replaceEnding(replaceEnding(word, DERIVED, 1), DERIVED_AGAIN, 1);
  word = replaceEnding(word, ENDINGS, 2);
  const rest = word.slice(0, -1);
  if (word.endsWith("e") && syllablesIn(rest) > 0 && !isShort(rest)) word = rest;
  return word.endsWith("ll") && syllablesIn(word) > 1 ? word.slice(0, -1) : word;
}
