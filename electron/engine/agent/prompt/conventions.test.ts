import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { HostFolder } from '../../folders/host/folder.ts';
import { WithholdingRules } from '../../folders/host/withholding/rules.ts';
import { githubToken } from '../../folders/testing/secrets.ts';
import { fitConventions, readBuiltInSkills, readConventions } from './conventions.ts';

const BUILT_IN = readBuiltInSkills(join(import.meta.dirname, '../../../../vm-images/guest'));
const skill = (name, description = 'Does it.') => `---\nname: ${name}\ndescription: ${description}\n---\nThe body.\n`;

async function conventionsIn(files, rules = []) {
  const base = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(base, { recursive: true }));
  const path = join(base, 'shop');
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(path, name)), { recursive: true });
    if (typeof content.link === 'string') symlinkSync(content.link.replace('BASE', base), join(path, name));
    else writeFileSync(join(path, name), content);
  }
  const host = new HostFolder(path);
  const root = { name: 'shop', path, guestPath: '/work/shop', readOnly: false };
  const source = { host, guestPath: root.guestPath, withholding: await WithholdingRules.load(host, []) };
  return readConventions([source], { mode: 'ask', rules, roots: [root], cwd: root.guestPath }, BUILT_IN);
}

test.each([
  ['AGENTS.md before CLAUDE.md', { 'AGENTS.md': 'A', 'CLAUDE.md': 'C' }, ['A']],
  ['CLAUDE.md without it', { 'CLAUDE.md': 'C' }, ['C']],
  ['one saved as UTF-16', { 'AGENTS.md': Buffer.from('\ufeffé', 'utf16le') }, ['é']],
  [
    'one behind a link in the folder',
    { 'AGENTS.md': { link: 'docs/../docs/CLAUDE.md' }, 'docs/CLAUDE.md': 'L' },
    ['L'],
  ],
  [
    'only named when it leads to a file that could be applied unasked',
    { 'AGENTS.md': { link: 'a.md' }, 'a.md': 'L' },
    [expect.stringContaining('It is a link')],
  ],
  ['none behind a link that leads out', { 'AGENTS.md': { link: '../private' }, '../private': 'P' }, []],
  ['none behind an absolute link', { 'AGENTS.md': { link: 'BASE/private' }, '../private': 'P' }, []],
  ['none behind a link to a secret', { 'AGENTS.md': { link: '.env' }, '.env': 'KEY=1' }, []],
  ['none in a linked folder outside', { '.claude': { link: '../away' }, '../away/CLAUDE.md': 'P' }, []],
  ['none behind a loop', { 'AGENTS.md': { link: 'AGENTS.md' } }, []],
  ['none that holds a secret', { 'AGENTS.md': `Deploy with ${githubToken()}` }, []],
  ['none that is withheld', { 'AGENTS.md': 'A', '.guesthouseignore': 'AGENTS.md' }, []],
])('the guide is %s', async (_name, files, texts) => {
  expect((await conventionsIn(files)).guides.map(({ text }) => text)).toEqual(texts);
});

test('a guide that a rule denies is not read, and a long one is cut and marked', async () => {
  const rules = [{ id: 'r', effect: 'deny', kind: 'path', pattern: 'AGENTS.md' }];
  const { guides } = await conventionsIn({ 'AGENTS.md': 'A', 'CLAUDE.md': 'c'.repeat(40_000) }, rules);
  expect(guides).toEqual([{ path: '/work/shop/CLAUDE.md', text: expect.stringMatching(/^c{32000}\n\[The rest/) }]);
});

test("skills are found in their usual places, and the project's replace built-in ones", async () => {
  const { skills } = await conventionsIn({
    '.agents/skills/release/SKILL.md': skill('release', '>\n  Cuts a\n  release.').replaceAll('\n', '\r\n'),
    '.claude/skills': { link: '../.agents/skills' },
    'skills/pdf/SKILL.md': skill('pdf', 'Use when: our letterhead is needed'),
    'invoices/SKILL.md': '---\ndescription: Has no name.\n---',
    'skills/loose/SKILL.md': skill('loose', 'Use when: asked\ndisable-model-invocation: true'),
    'skills/plain/SKILL.md': 'No header.',
    'skills/manual/SKILL.md': skill('manual', 'x\ndisable-model-invocation: true'),
  });
  expect(skills.map(({ name, path }) => `${name} ${path}`)).toEqual([
    'release /work/shop/.agents/skills/release/SKILL.md',
    'pdf /work/shop/skills/pdf/SKILL.md',
    'invoices /work/shop/invoices/SKILL.md',
    'slides /run/guesthouse/skills/slides/SKILL.md',
    'spreadsheets /run/guesthouse/skills/spreadsheets/SKILL.md',
    'word /run/guesthouse/skills/word/SKILL.md',
  ]);
  expect([skills[0].description, skills[1].description]).toEqual([
    'Cuts a release.',
    'Use when: our letterhead is needed',
  ]);
});

test('a small context gets a short form of a long guide, and a large one gets all', async () => {
  const all = await conventionsIn({ 'AGENTS.md': 'a'.repeat(20_000) });
  expect(fitConventions(all, 4096).guides[0].text).toMatch(/^a{2048}\n\[The rest/);
  expect([fitConventions(all, 4096).skills, fitConventions(all, 128_000)]).toEqual([all.skills, all]);
});
