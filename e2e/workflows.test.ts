import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { imageFenceVariables } from './support/image-fence.ts';
import { bash, call } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { filesIn, git } from './support/world.ts';

// These are whole jobs, from the request to the user's folder. The model's calls are scripted, and the programs are the VM's.

const suite = openSuite(await imageFenceVariables());
const cli = (...args) => suite.world.cli(...args);
let task: string;
let shop: string;
let books: string;

beforeEach(async () => {
  shop = suite.folder('shop', {
    '.gitignore': 'node_modules\n',
    'package.json': '{ "name": "shop" }\n',
    'price.js': "exports.show = (cents) => '$' + cents / 100;\n",
    'test.js': "require('assert').equal(require('./price').show(250), '$2.50');\n",
  });
  git(shop, 'init', '--quiet', '--initial-branch=main');
  git(shop, 'add', '.');
  git(shop, 'commit', '--quiet', '-m', 'Show prices');
  books = suite.folder('books', { 'notes.txt': 'Sales by region.\n' });
  ({ task } = await cli('new', '--folder', shop, '--folder', books, ...FENCE, ...MODEL));
});

/** Starts a registry that has one package. */
async function startRegistry() {
  const manifest = { name: 'money', version: '1.0.0' };
  const source = suite.folder('money', {
    'package/package.json': JSON.stringify(manifest),
    'package/index.js': "module.exports = (cents) => '$' + (cents / 100).toFixed(2);\n",
  });
  const tarball = execFileSync('tar', ['-cz', 'package'], { cwd: source });
  const server = createServer(({ url, headers }, response) => {
    const integrity = `sha512-${createHash('sha512').update(tarball).digest('base64')}`;
    const versions = { '1.0.0': { ...manifest, dist: { tarball: `http://${headers.host}/money.tgz`, integrity } } };
    response.end(url === '/money.tgz' ? tarball : JSON.stringify({ 'dist-tags': { latest: '1.0.0' }, versions }));
  }).listen(0, '127.0.0.2');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return `127.0.0.2:${server.address().port}`;
}

test("a developer's job: install a dependency, fix a test, commit, and take the branch", async () => {
  const registry = await startRegistry();
  await cli('rules', 'add', 'allow', 'host', registry, '--task', task);
  const before = git(shop, 'rev-parse', 'HEAD');
  const results = await suite.turn(
    task,
    'Fix the test with the money package',
    bash('node test.js'),
    bash(`npm install --no-audit --no-fund --registry http://${registry} money`),
    call('edit_file', { path: 'price.js', old_text: "(cents) => '$' + cents / 100", new_text: "require('money')" }),
    bash('node test.js && git add -A && git commit -qm "Show prices with two decimals"'),
  );
  expect(results).toEqual([
    expect.stringContaining("'$2.5' == '$2.50'"),
    expect.stringContaining('added 1 package'),
    expect.stringContaining('Edited'),
    '[Exit status 0]',
  ]);

  const { branch } = await cli('branch', task, '--folder', 'shop');
  expect(git(shop, 'log', '--format=%s', '--name-only', `main..${branch}`).split('\n').filter(Boolean)).toEqual([
    ...['Show prices with two decimals', 'package-lock.json', 'package.json', 'price.js'],
  ]);
  expect(JSON.parse(git(shop, 'show', `${branch}:package.json`)).dependencies).toEqual({ money: '^1.0.0' });
  expect([git(shop, 'rev-parse', 'HEAD'), git(shop, 'status', '--porcelain', '--ignored')]).toEqual([before, '']);
  git(shop, 'fsck', '--strict');

  const commitAside = 'git switch -q --detach && git commit -q --allow-empty -m Aside';
  await suite.world.sh(task, `${commitAside} && git branch -f main ${before.trim()} && git switch -q main`);
  expect((await suite.world.attempt('rm', task)).value.error.message).toContain(
    'The commits made in shop that were not collected',
  );
});

const SOURCES = `
import openpyxl
for region, rows in {'north': [('Tea', 3, 2.5), ('Jam', 1, 4)], 'south': [('Tea', 10, 2.5)], '東': [('Jam', 2, 4.25)]}.items():
    book = openpyxl.Workbook()
    for row in [('Item', 'Units', 'Price'), *rows]: book.active.append(row)
    book.save(f'/work/books/{region}.xlsx')
`;

const MERGE = `
import openpyxl
merged = openpyxl.Workbook()
sales = merged.active
sales.title = 'Sales'
sales.append(['Region', 'Item', 'Units', 'Price', 'Amount'])
for region in ['north', 'south', '東']:
    for row in openpyxl.load_workbook(f'{region}.xlsx').active.iter_rows(min_row=2, values_only=True):
        sales.append([region, *row, f'=C{sales.max_row + 1}*D{sales.max_row + 1}'])
totals = merged.create_sheet('Totals')
for at, region in enumerate(['north', 'south', '東'], 1): totals.append([region, f'=SUMIFS(Sales!E:E,Sales!A:A,A{at})'])
totals.append(['="All "&COUNTA(A1:A3)', '=SUM(B1:B3)'])
merged.create_sheet('Scratch').append(['=1/0'])
merged.save('merged.xlsx')
`;

const SUMMARY = `
import openpyxl
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.platypus import SimpleDocTemplate, Table
pdfmetrics.registerFont(ttfonts.TTFont('Hei', '/usr/share/fonts/truetype/wqy/wqy-microhei.ttc'))
rows = list(openpyxl.load_workbook('merged.xlsx', data_only=True)['Totals'].values)
SimpleDocTemplate('summary.pdf').build([Table(rows, style=[('FONT', (0, 0), (-1, -1), 'Hei')])])
`;

const python = (program) => `python3 - <<'END'${program}END`;

test('an office job: merge three spreadsheets into one with working formulas, and write a PDF summary', async () => {
  await suite.world.sh(task, python(SOURCES));
  await cli('apply', task, 'books');
  const before = filesIn(books);
  const results = await suite.turn(
    task,
    'Merge the sales, and sum them up',
    call('read_file', { path: '/run/guesthouse/skills/spreadsheets/SKILL.md' }),
    bash(`cd ../books; ${python(MERGE)}`),
    ([skill]) => bash(/python3 \S+recalculate\.py/.exec(skill)[0].concat(' ../books/merged.xlsx')),
    bash(`cd ../books; ${python(SUMMARY)}\npdftotext -layout summary.pdf -`),
    [1, 2].map((page) => call('view_image', { path: '../books/summary.pdf', page })),
  );
  expect(results[2]).toContain('10 formulas, 1 with errors or doubts.\nScratch!A1: #DIV/0! from =1/0');
  expect(results[3].trim().split(/\s+/).slice(0, 9).join(' ')).toBe('north 11.5 south 25 東 8.5 All 3 45');
  expect(results.slice(4)).toEqual([expect.stringContaining('Page 1 of 1.'), expect.stringContaining('only 1 page')]);
  expect(filesIn(books)).toEqual(before);

  expect((await cli('apply', task, 'books')).applied).toEqual(['books/merged.xlsx', 'books/summary.pdf']);
  expect(filesIn(books)).toMatchObject({ ...before, 'summary.pdf': expect.stringMatching(/^%PDF-/) });
  const sheet = await suite.world.start(
    ['exec', task, '--', 'sh', '-c', 'cat >/tmp/applied; unzip -p /tmp/applied xl/worksheets/sheet2.xml'],
    { input: readFileSync(join(books, 'merged.xlsx')) },
  ).done;
  expect(sheet.stdout).toContain('<f>SUM(B1:B3)</f><v>45</v>');
});
