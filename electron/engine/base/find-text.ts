/** V8's own search is fast for a pattern up to this long. With a longer one it can take quadratic time. */
const MAX_NATIVE_LENGTH = 250;

/** For each prefix of the pattern, the length of its longest proper prefix that is also its suffix. */
function buildFallbacks(pattern: string): Int32Array {
  const fallbacks = new Int32Array(pattern.length);
  for (let at = 1, matched = 0; at < pattern.length; at++) {
    while (matched > 0 && pattern[at] !== pattern[matched]) matched = fallbacks[matched - 1] as number;
    if (pattern[at] === pattern[matched]) matched++;
    fallbacks[at] = matched;
  }
  return fallbacks;
}

/** Yields the offset of every occurrence of a pattern, overlapping ones too, in linear time (Knuth, Morris and Pratt). */
export function* findAll(text: string, pattern: string): Generator<number, void> {
  if (pattern.length <= MAX_NATIVE_LENGTH) {
    for (let at = text.indexOf(pattern); at >= 0; at = text.indexOf(pattern, at + 1)) yield at;
    return;
  }
  const fallbacks = buildFallbacks(pattern);
  const first = text.indexOf(pattern.slice(0, MAX_NATIVE_LENGTH));
  for (let at = first, matched = 0; first >= 0 && at < text.length; at++) {
    const code = text.charCodeAt(at);
    while (matched > 0 && code !== pattern.charCodeAt(matched)) matched = fallbacks[matched - 1] as number;
    if (code === pattern.charCodeAt(matched)) matched++;
    if (matched === pattern.length) yield at + 1 - matched;
  }
}

/** Like `indexOf` for a pattern that is not empty, but in linear time. */
export function findFirst(text: string, pattern: string): number {
  return findAll(text, pattern).next().value ?? -1;
}
