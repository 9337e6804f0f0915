import { join } from 'node:path';
import { expect, test } from '@playwright/test';
import { createRepository, REQUEST, TEST_COMMAND } from '../support/job.ts';
import { bash, call, startModel } from '../support/model.ts';
import { createWorld, ROOT } from '../support/world.ts';
import { button, cards, region } from './screen.ts';

// Takes the README's pictures. The app and the VM are real, and the model's words are scripted.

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
  const save = (name) => page.screenshot({ path: join(ROOT, 'docs', 'pictures', `${name}.png`), caret: 'hide' });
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
    await page.mouse.move(0, 0);
    await save('task');
    await world.cli('stop', code);

    await page.emulateMedia({ colorScheme: 'dark' });
    await page.getByRole('navigation').getByText('Raise the rent').click();
    await button(page, 'Review in the whole window').click();
    await expect(page.locator('.sheet')).toContainText('Insurance');
    await expect(page.locator('.file > header > [aria-disabled]')).toHaveCount(0);
    await page.mouse.move(0, 0);
    await save('review');
    server.stop();
  } finally {
    await world.dispose();
    await model.stop();
  }
});
