import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { findDroppedParts } from '../electron/engine/folders/documents/parts/compare.ts';
import { imageFenceVariables } from './support/image-fence.ts';
import { FENCE } from './support/suite.ts';
import { createWorld, ROOT } from './support/world.ts';

// These tests run LibreOffice and the skills' examples, with the programs of the VM's image.

const world = createWorld(await imageFenceVariables());
let task = '';

async function diff(name) {
  const { status, stdout, stderr } = await world.start(['diff', task, name]).done;
  expect(status, stderr).toBe(0);
  return stdout;
}

beforeAll(async () => {
  ({ task } = await world.cli('new', '--folder', world.folder('office'), ...FENCE));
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

/**
 * Runs the commands and scripts that a skill shows for the file, as the agent would copy them. Usage summaries are
 * skipped.
 */
function followSkill(name, file) {
  const skill = readFileSync(join(ROOT, 'vm-images/guest/skills', name, 'SKILL.md'), 'utf8');
  const examples = [...skill.matchAll(/^ {4}(python3 .*)$|^```sh\n([^`]*)```/gm)].map((found) => found[1] ?? found[2]);
  expect(examples.filter((example) => example.includes(file)).length).toBeGreaterThan(2);
  return world.sh(task, examples.map((example) => example.replace(/ \[SHEET.*/, '')).join('\n'));
}

/** Copies a file out of the sandbox. */
async function fetched(name, as) {
  const path = join(world.base, as);
  writeFileSync(path, await world.sh(task, `base64 ${name}`), 'base64');
  return path;
}

const python = (program) => world.sh(task, `python3 - <<'END'${program}END`);

test("the spreadsheets skill's examples and recalculation drop nothing, where openpyxl does", async () => {
  await python(`
import xlsxwriter
with xlsxwriter.Workbook('BOOK.xlsx') as book:
    sheet = book.add_worksheet('Sales')
    for at, row in enumerate([['Item', 'Units'], ['Tea', 3], ['Jam', 4]]): sheet.write_row(at, 0, row)
    sheet.add_sparkline('G1', {'range': 'Sales!B2:B3'})
    sheet.insert_textbox('G3', 'Draft')
    sheet.write_comment('A2', 'Green')
`);
  const before = await fetched('BOOK.xlsx', 'before.xlsx');
  expect(await followSkill('spreadsheets', 'BOOK.xlsx')).toContain('0 with errors');
  expect(await findDroppedParts(before, await fetched('BOOK.xlsx', 'edited.xlsx'))).toEqual([]);
  const shown = await world.sh(task, 'python3 /run/guesthouse/skills/spreadsheets/cells.py show BOOK.xlsx');
  expect(shown).toContain("A2 'Tea' | B2 13.5 | C2 2025-03-31 | D2 =B2*2 [27] | E2 =B2*2 [27]");

  await python(`\nimport openpyxl\nopenpyxl.load_workbook('BOOK.xlsx').save('BOOK.xlsx')\n`);
  expect(await findDroppedParts(before, await fetched('BOOK.xlsx', 'saved.xlsx'))).toEqual(['1 shape', '1 sparkline']);
});

test("the word skill's examples drop nothing, and LibreOffice shows the result", async () => {
  await python(`
import docx, PIL.Image
PIL.Image.new('L', (9, 9)).save('/tmp/logo.png')
document = docx.Document()
document.add_paragraph('Acme pays by 1').add_run(' May').add_picture('/tmp/logo.png')
document.save('FILE.docx')
`);
  const before = await fetched('FILE.docx', 'before.docx');
  await followSkill('word', 'FILE.docx');
  expect(await findDroppedParts(before, await fetched('FILE.docx', 'edited.docx'))).toEqual([]);
  const print = 'soffice --headless --convert-to pdf --outdir /tmp FILE.docx && pdftotext /tmp/FILE.pdf -';
  expect(await world.sh(task, print)).toMatch(/Second draft\s+Bolt pays by 15 June/);
});
