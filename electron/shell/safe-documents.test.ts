import { expect, test } from 'vitest';
import { findOpenableExtension } from '../protocol/desktop/bridge.ts';
import { findUnsafeContent, sanitizeFileName, toSafeDocumentName } from './safe-documents.ts';

test('only the last extension decides whether a result may be opened', () => {
  expect(['a/Report.PDF', 'run.sh.txt'].map(findOpenableExtension)).toEqual(['pdf', 'txt']);
  const others = ['a.pdf.exe', 'a.html', 'a.svg', 'a.xlsm', 'a.pdf ', 'a.pdf.', 'a.pdf/b', 'pdf'];
  expect(others.filter(findOpenableExtension)).toEqual([]);
});

test.each([
  ['out/Café report.pdf', 'Café report.pdf'],
  ['..\\..\\run.exe:x.pdf', '______run_exe_x.pdf'],
  ['CON.pdf', '_CON.pdf'],
  ['a\u202E\n.PDF', 'a__.pdf'],
  ['.pdf', 'result.pdf'],
])('%j is opened as %j', (name, expected) => {
  expect(toSafeDocumentName(name, 'pdf')).toBe(expected);
});

test('a suggested name keeps its extensions and names no other folder', () => {
  expect(['a/b.tar.gz', 'a/..', '.gitignore'].map(sanitizeFileName)).toEqual(['b.tar.gz', '_', '.gitignore']);
});

test.each([
  ['pdf', '%PDF-1.7', null],
  ['md', '# Title\n\n1 < 2', null],
  ['txt', '', null],
  ['xlsx', 'PK\x03\x04 xl/workbook.xml', null],
  ['pdf', '<html>', 'its contents are not those of a .pdf file'],
  ['txt', '#!/bin/sh', 'it does not look like plain text'],
  ['csv', 'a,b\n<script>', 'it does not look like plain text'],
  ['txt', '\x7fELF\0', 'it does not look like plain text'],
  ['xlsx', 'PK\x03\x04 xl/vbaProject.bin', 'it holds macros'],
  ['odt', 'PK\x03\x04 Basic/Standard/Module1.xml', 'it holds macros'],
])('a .%s file that holds %j: %s', (type, contents, expected) => {
  expect(findUnsafeContent(Buffer.from(contents, 'latin1'), type)).toBe(expected);
});
