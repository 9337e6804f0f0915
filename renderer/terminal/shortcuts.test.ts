import { expect, test } from 'vitest';
import { findShortcut, sanitizePaste } from './shortcuts.ts';

function press(chord, code?) {
  const [key, ...held] = chord.split('+').reverse();
  const modifiers = ['ctrl', 'shift', 'alt', 'meta'].map((name) => [`${name}Key`, held.includes(name)]);
  return { key, code: code ?? `Key${key.toUpperCase()}`, ...Object.fromEntries(modifiers) };
}

test.each([
  ['Linux', 'ctrl+c', true, null],
  ['Linux', 'ctrl+v', false, null],
  ['Linux', 'ctrl+shift+C', true, 'copy'],
  ['Linux', 'shift+Insert', false, 'browser'],
  ['MacIntel', 'meta+c', true, 'copy'],
  ['MacIntel', 'meta+v', false, 'browser'],
  ['MacIntel', 'meta+f', false, 'find'],
  ['MacIntel', 'ctrl+c', true, null],
  ['Win32', 'ctrl+c', true, 'copy'],
  ['Win32', 'ctrl+c', false, null],
  ['Win32', 'ctrl+v', false, 'browser'],
  ['Win32', 'ctrl+alt+v', false, null],
])('on %s, %s with a selection being %s is %s', (platform, chord, hasSelection, shortcut) => {
  expect(findShortcut(press(chord), platform, hasSelection)).toBe(shortcut);
});

test('shortcuts follow a Latin layout, and keep their places in any other', () => {
  const keys = [press('ctrl+shift+C', 'KeyI'), press('ctrl+shift+С', 'KeyC'), press('ctrl+shift+J', 'KeyC')];
  expect(keys.map((each) => findShortcut(each, 'Linux', true))).toEqual(['copy', 'copy', null]);
});

test('a pasted text cannot end its own brackets', () => {
  expect(sanitizePaste('a\x1b[201~\x03\x9bb\t😀\r\n')).toBe('a[201~b\t😀\r\n');
});
