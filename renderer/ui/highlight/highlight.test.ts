import { createElement } from 'react';
import { renderToStaticMarkup } from 'react-dom/server';
import { expect, test } from 'vitest';
import { guessLanguage } from './highlight.ts';
import { StyledText } from './StyledText.tsx';
import { mergeSpans, spansByLine } from './spans.ts';
import { tokenize } from './tokenize.ts';

const span = (start, end, look = 'x') => ({ start, end, look });
const pieces = (text, spans) => spans.map(({ start, end, look }) => [text.slice(start, end), look]);
const html = (text, spans, maxElements = 100) =>
  renderToStaticMarkup(createElement(StyledText, { text, spans, maxElements }));

test('a file is coloured by its ending, and an unknown one stays plain', () => {
  const code = 'const a = "<b>"; // 1';
  expect(pieces(code, tokenize(code, guessLanguage('v1.2/a.test.ts')))).toEqual([
    ['const', 'code-keyword'],
    ['"<b>"', 'code-string'],
    ['// 1', 'code-comment'],
  ]);
  expect(guessLanguage('v1.2/Makefile')).toBe('Makefile');
  for (const language of ['nothing', 'constructor', '__proto__']) expect(tokenize(code, language)).toEqual([]);
});

test('a span over several lines is cut at their ends', () => {
  expect(spansByLine('ab\n\ncd\nef', [span(1, 5), span(7, 8)])).toEqual([[span(1, 2)], [], [span(0, 1)], [span(0, 1)]]);
});

test('overlapping spans get both classes', () => {
  expect(mergeSpans([span(0, 4, 'a')], [span(2, 6, 'b'), span(8, 9, 'b')])).toEqual([
    span(0, 2, 'a'),
    span(2, 4, 'a b'),
    span(4, 6, 'b'),
    span(8, 9, 'b'),
  ]);
});

test('markup stays text, hidden characters show, and no span cuts a character or loses text', () => {
  expect(html('<i>\u202E', [span(0, 4)])).toBe(
    '<span class="exact"><span class="x">&lt;i&gt;<mark>⟨U+202E⟩</mark></span></span>',
  );
  expect(html('😀b', [span(0, 1)])).toBe('<span class="exact"><span class="x">😀</span>b</span>');
  expect(html('ab\u202E', [span(0, 1), span(1, 2)], 1)).toBe(
    '<span class="exact"><span class="x">a</span>b⟨U+202E⟩</span>',
  );
});
