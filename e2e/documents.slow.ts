import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createWorld, ROOT } from './support/world.ts';

const world = createWorld();
let task = '';

async function diff(name) {
  const { status, stdout, stderr } = await world.start(['diff', task, name]).done;
  expect(status, stderr).toBe(0);
  return stdout;
}

beforeAll(async () => {
  ({ task } = await world.cli('new', '--folder', world.folder('office')));
  const input = readFileSync(join(ROOT, 'e2e/support/documents.py'));
  expect(await world.start(['exec', task, '--', 'python3', '-'], { input }).done).toMatchObject({ status: 0 });
});

afterAll(() => world.dispose());

test('a locked PDF and a huge file are named as such', async () => {
  await world.sh(task, 'qpdf --encrypt open owner 256 -- /tmp/after/invoice.pdf locked.pdf; truncate -s 51M huge.png');
  expect(await diff('locked.pdf')).toContain("The task's version is protected by a password");
  expect(await diff('huge.png')).toContain('over 50 MB');
});

test('slides show their text', async () => {
  await world.sh(task, 'soffice --headless --infilter=impress_pdf_import --convert-to pptx /tmp/after/invoice.pdf');
  expect(await diff('invoice.pptx')).toMatch(/3 slides.*Slide 2, added\n# {3}\+ Reminder/s);
});

test('an older workbook is read by way of LibreOffice', async () => {
  await world.sh(task, 'soffice --headless --convert-to xls /tmp/after/budget.xlsx');
  expect(await diff('budget.xls')).toContain('Row 3 added: A "Insurance", B "1", C "480", D =B3*C3 [480]');
});
