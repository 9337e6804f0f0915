import { join } from 'node:path';
import { expect, test } from '@playwright/test';
import { createRepository, REQUEST, TEST_COMMAND } from '../support/failing-test.ts';
import { bash, call, startModel } from '../support/model.ts';
import { createWorld, ROOT } from '../support/world.ts';
import { button, cards, chooseFolder, region, row } from './screen.ts';

// Takes the pictures of the README and of docs/first-job.md. The app and the VM are real, and the model's words are scripted.

/** The line that gives a folder's full path is left out, because it names a temporary folder of the test. */
const WITHOUT_PATHS = '.folder-item[aria-label="Invoices"] > .row p { display: none }';

async function save(page, name) {
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(ROOT, 'docs', 'pictures', `${name}.png`), caret: 'hide', style: WITHOUT_PATHS });
}

const budget = (rows, total) => `python3 - <<'END'
import openpyxl
book = openpyxl.Workbook()
book.active.title = 'Costs'
for row in [['Item', 'Months', 'Per month', 'Total']] + [[*row, f'=B{n}*C{n}'] for n, row in enumerate(${JSON.stringify(rows)}, 2)]:
    book.active.append(row)
book.active.append(['All', None, None, '${total}'])
book.save('budget.xlsx')
END
python3 /run/guesthouse/skills/spreadsheets/recalculate.py budget.xlsx`;

test('the pictures of the README', async ({ page }) => {
  const model = await startModel();
  const world = createWorld(model.env);
  const create = async (folder) => (await world.cli('new', '--folder', folder, '--model', 'compatible/scripted')).task;
  try {
    const office = await create(world.folder('office', { 'notes.txt': 'Renew the lease in March.\n' }));
    const [rent, power, phones] = [
      ['Rent', 12, 1200],
      ['Power', 12, 140],
      ['Phones', 12, 65],
    ];
    await world.sh(office, budget([rent, power, phones], '=SUM(D2:D4)'));
    await world.cli('apply', office);
    const raise = 'Raise the rent to 1,250 and add insurance';
    model.script(raise, [
      bash(budget([['Rent', 12, 1250], power, ['Insurance', 12, 40], phones], '=SUM(D2:D5)')),
      bash("echo 'Insurance starts in January.' >>notes.txt"),
    ]);
    await world.cli('send', office, raise);

    const code = await create(createRepository(world));
    const plan = (...statuses) =>
      call('plan', {
        steps: ['Find the fault', 'Fix it', 'Check the rounding rules'].map((text, at) => ({
          text,
          status: statuses[at],
        })),
      });
    model.script(
      REQUEST,
      ['I will run the tests first.', bash(TEST_COMMAND), call('read_file', { path: 'src/total.js' })],
      [
        '`total` subtracts each price where it should add it:\n\n```js\nprices.reduce((sum, price) => sum - price, 0);\n```',
        call('edit_file', { path: 'src/total.js', old_text: 'sum - price', new_text: 'sum + price' }),
        bash(TEST_COMMAND),
      ],
      [
        'The test passes. The rounding rules are on the web, so I need the network for those.',
        plan('done', 'done', 'active'),
        call('fetch_page', { url: 'https://docs.example/rounding' }),
      ],
    );
    await world.cli('send', code, REQUEST, '--detach');
    await world.cli('wait', code);
    // One card is enough for a picture. The office's changes stay.
    await world.cli('reject', (await world.cli('approvals', office))[0].id);

    const server = await world.serve();
    await page.goto(server.url);
    await page.getByRole('navigation').getByText('The test is failing').click();
    await expect(button(cards(page), 'Approve')).toBeEnabled();
    await expect(region(page, 'Changes').locator('.added')).toContainText('sum + price');
    await save(page, 'task');
    await world.cli('stop', code);

    await page.emulateMedia({ colorScheme: 'dark' });
    await page.getByRole('navigation').getByText('Raise the rent').click();
    await button(page, 'Review in the whole window').click();
    await expect(page.locator('.sheet')).toContainText('Insurance');
    await expect(page.locator('.file > header > [aria-disabled]')).toHaveCount(0);
    await save(page, 'review');
    server.stop();
  } finally {
    await world.dispose();
    await model.stop();
  }
});

/** Makes three invoices, and a workbook that lacks two of them and has the wrong amount for the third. */
const MAKE_INVOICES = `python3 - <<'END'
import xlsxwriter
from reportlab.pdfgen.canvas import Canvas
for number, what, amount in [(2057, 'Printer paper', 48), (2058, 'Window cleaning', 120), (2059, 'Electricity', 215)]:
    page = Canvas(f'invoice-{number}.pdf')
    for at, line in enumerate([f'Invoice {number}', what, f'Amount due: {amount}.00']):
        page.drawString(72, 760 - 24 * at, line)
    page.save()
with xlsxwriter.Workbook('expenses.xlsx') as book:
    sheet = book.add_worksheet('March')
    rows = [['Invoice', 'For', 'Amount'], [2055, 'Rent', 1200], [2056, 'Phones', 65], [2057, 'Printer paper', 84]]
    for at, row in enumerate(rows):
        sheet.write_row(at, 0, row)
    sheet.write('B5', 'Total')
    sheet.write_formula('C5', '=SUM(C2:C4)', None, 1349)
END`;

const ENTER_INVOICES = `PYTHONPATH=/run/guesthouse python3 - <<'END'
from ooxml.xlsx import Book, Formula
book = Book('expenses.xlsx')
sheet = book['March']
sheet['C4'] = 48
sheet.insert_rows(5, 2)
for at, row in [(5, [2058, 'Window cleaning', 120]), (6, [2059, 'Electricity', 215])]:
    for column, value in zip('ABC', row):
        sheet[f'{column}{at}'] = value
sheet['C7'] = Formula('=SUM(C2:C6)')
book.save()
END
python3 /run/guesthouse/skills/spreadsheets/recalculate.py expenses.xlsx`;

test('the pictures of the first job', async ({ page }) => {
  const model = await startModel();
  const world = createWorld(model.env);
  try {
    // The VM has the libraries that write the documents. Its task is removed, so that the window opens as on a first run.
    const folder = world.folder('Invoices', { 'passwords.txt': 'None of these is real.\n' });
    const { task } = await world.cli('new', '--folder', folder, '--model', 'compatible/scripted');
    await world.sh(task, MAKE_INVOICES);
    await world.cli('apply', task, '--yes');
    await world.cli('rm', task, '--yes');
    await world.cli('trash', 'empty', '--yes');
    await world.cli('models', 'use', 'compatible/scripted', '--no-test');

    const request = 'Check expenses.xlsx against the invoices, and add the ones that are missing.';
    const answer = 'Use the invoice: 48.00';
    model.script(
      request,
      [
        'I will read the invoices and the spreadsheet first.',
        bash('for pdf in *.pdf; do pdftotext "$pdf" -; done'),
        bash('python3 /run/guesthouse/skills/spreadsheets/cells.py show expenses.xlsx'),
      ],
      [
        'Invoices 2058 and 2059 are missing from the spreadsheet, and one amount does not match.',
        call('ask_user', {
          question: 'Invoice 2057 says 48.00, but the spreadsheet has 84.00. Which is right?',
          options: [answer, 'Keep the spreadsheet: 84.00'],
        }),
      ],
      bash(ENTER_INVOICES),
      'I added invoices 2058 and 2059, and corrected 2057 to 48.00. The total for March is now 1,648.00.',
    );

    const server = await world.serve();
    await page.setViewportSize({ width: 1280, height: 900 });
    await page.goto(server.url);
    await chooseFolder(page, 'Choose folder', folder);
    await expect(page.getByRole('listitem', { name: 'Invoices' })).toContainText('Likely a secret');
    await expect(page.getByRole('listitem', { name: 'This computer' })).not.toContainText('Checking');
    await page.getByLabel('Request').fill(request);
    await save(page, 'first-connect');

    await page.setViewportSize({ width: 1280, height: 720 });
    await button(page, 'Start').click();
    await expect(button(cards(page), answer)).toBeEnabled({ timeout: 300_000 });
    await save(page, 'first-question');

    await button(cards(page), answer).click();
    await expect(region(page, 'Chat')).toContainText('The total for March', { timeout: 300_000 });
    await button(page, 'Review in the whole window').click();
    await expect(row(page, 'expenses.xlsx').locator('.sheet')).toContainText('1648', { timeout: 300_000 });
    await expect(button(page, 'Apply all')).toBeEnabled();
    await page.setViewportSize({ width: 1280, height: 560 });
    await expect(page.locator('.file > header > [aria-disabled]')).toHaveCount(0);
    await save(page, 'first-review');

    await page.setViewportSize({ width: 1280, height: 720 });
    await button(page, 'Back to the chat').click();
    await button(page, 'Apply all').click();
    await expect(button(page, 'Undo last apply')).toBeEnabled();
    await expect(cards(page)).toHaveCount(0);
    await save(page, 'first-applied');
    server.stop();
  } finally {
    await world.dispose();
    await model.stop();
  }
});
