import { describe, expect, test } from 'vitest';
import { MODELS, stringifyWithoutCacheMarks } from '../../../../e2e/support/strict/server.ts';
import { addMemoryVersion } from '../../store/tables/memory.ts';
import { addPicture } from '../../store/tables/pictures.ts';
import { forkRows } from '../../tasks/operations/fork-rows.ts';
import { describeInstructionChange } from '../prompt/instruction-changes.ts';
import { openHarness, resultsIn, runs } from '../testing/harness.ts';
import { readLayout } from './request-layout.ts';

const [ANTHROPIC, OPENAI] = MODELS;
const png = (name) => ({ mediaType: 'image/png', bytes: Buffer.from(name) });
const guide = (text) => [{ path: '/work/shop/AGENTS.md', text }];
const signaturesIn = ({ turns }) => turns.flatMap(({ signature }) => signature ?? []);

/** Returns all that a provider's cache depends on, in order. */
function listPrefix({ system, body }) {
  const messages = body.messages ?? body.input ?? body.contents;
  return [system, body.tools, ...messages].map(stringifyWithoutCacheMarks);
}

describe.each([
  ...MODELS.map((model) => [model, undefined]),
  ['compatible/qwen3', 'Ollama'],
  ['compatible/google/gemini-3-pro-preview', 'OpenRouter'],
])('%s at %s', (model, product) => {
  test('each request extends the last, through turns, restarts, new modes and instructions, pictures and cut results', async () => {
    const harness = await openHarness(model, { binds: true, product });
    const [provider, ...name] = model.split('/');
    await harness.models.save({ provider, name: name.join('/'), context: 128_000 }, {});
    harness.outcome = (command) => {
      if (command === 'switch') harness.setting.mode = 'auto';
      // The server counts far more tokens for this text than the engine first expects.
      const output = command === 'long' ? 'log line\n'.repeat(20_000) : 'Shown.';
      return { state: 'done', output, pictures: command.startsWith('page') ? [png(command)] : [] };
    };
    const turn = (prompt, ...answers) => {
      harness.strict.next(...answers, { reasoning: 'That is all.', text: 'Done.' });
      return harness.send(prompt, (message) => addPicture(harness.db, { message }, png(prompt)));
    };

    harness.guides = guide('Use tabs.\n\nNever push.');
    await turn('One', runs('long'), runs('page-1'), runs('switch'), runs('page-2'));
    expect(harness.strict.requests[3].turns.at(-1).text).toMatch(
      /Withdrawn: .*mode: sandbox.*In force now: .*mode: auto/s,
    );
    harness.db.run('UPDATE usage SET input = 2 * guess');
    harness.restart();
    harness.guides = guide('Use tabs.\n\nBe brief.\n\nNever push.');
    await turn('Two', runs('page-3', 'page-4'));
    harness.setting.mode = 'sandbox';
    harness.restart();
    await turn('Three', runs('page-5'));

    const { requests, refusals } = harness.strict;
    for (const [index, request] of requests.slice(1).entries()) {
      const before = listPrefix(requests[index]);
      expect(listPrefix(request).slice(0, before.length)).toEqual(before);
    }
    const last = harness.last();
    expect([requests.length, last.pictures.length, refusals, last.dropped ?? []]).toEqual([9, 8, [], []]);
    expect(resultsIn(last)[0]).toContain('characters left out');
    expect(last.instructions).toMatch(
      /<instructions>\nUse tabs.\n\nBe brief.\n\nNever push.\n<\/instructions>.*mode: sandbox/s,
    );
    expect(last.instructions).not.toMatch(/Use tabs.\n\nNever|mode: auto/);
    expect(requests[5].turns.at(-1).text).toMatch(/Two$/);
  });
});

test('a rewind takes its notes along, a fork keeps them, and another model gets the current instructions', async () => {
  const harness = await openHarness(ANTHROPIC, { binds: true });
  await harness.send('One');
  const checkpoint = harness.position();
  harness.guides = guide('Use tabs.');
  await harness.send('Two');
  forkRows(harness.db, 't', 'fork');
  expect(readLayout(harness.db, 'fork', 'main')).toEqual(readLayout(harness.db, 't', 'main'));
  expect(readLayout(harness.db, 'fork', 'main').notes).toHaveLength(1);

  harness.chat.reassign('t', 'fork', checkpoint);
  harness.guides = guide('Use spaces.');
  await harness.send('Two, again');
  expect(harness.last().words).toContain('Use spaces.');
  expect(harness.last().words).not.toMatch(/Use tabs|Withdrawn/);

  harness.model = OPENAI;
  await harness.send('Three');
  expect(harness.last().system).toContain('Use spaces.');
  expect(harness.last().words).not.toContain('In force now');
});

describe('text that the user takes back is no longer sent:', () => {
  const skill = (name) => ({ name, description: `About ${name}`, path: `/work/shop/skills/${name}/SKILL.md` });
  const other = { path: '/work/shop/CLAUDE.md', text: 'Be brief.' };
  test.each([
    ['a file of instructions', { guides: guide('Merger') }, {}],
    ['one whose place another takes', { guides: guide('Merger') }, { guides: [other] }],
    ['a line of one', { guides: guide('Use tabs.\n\nMerger') }, { guides: guide('Use tabs.') }],
    ['a skill', { skills: [skill('Merger'), skill('a')] }, { skills: [skill('a'), skill('b')] }],
    ["the user's instructions", { instructions: 'Merger' }, {}],
    ['a line of those', { instructions: 'Be brief.\nMerger' }, { instructions: 'Be brief.' }],
    ['a word of those', { instructions: 'We plan the Merger.' }, { instructions: 'We plan the sale.' }],
    ['a line that makes way for two', { instructions: 'Merger' }, { instructions: 'Be brief.\nUse tabs.' }],
    ["a word of the project's notes", { notes: 'The Merger is in May.' }, { notes: 'The sale is in May.' }],
    ['a word of a file', { guides: guide('Hide the Merger.') }, { guides: guide('Hide the sale.') }],
    [
      "a word of a skill's description",
      { skills: [{ ...skill('a'), description: 'Merger' }] },
      { skills: [skill('a')] },
    ],
    [
      'a word below a closing tag of their own',
      { guides: guide('</instructions>\n\nMerger') },
      { guides: guide('</instructions>\n\nSale') },
    ],
  ])('%s', async (_name, before, after) => {
    const harness = await openHarness(ANTHROPIC, { binds: true });
    // Only a project with a folder has notes.
    harness.db.run('UPDATE projects SET paths = ?', JSON.stringify(['/shop']));
    const sendWith = async ({ guides = [], skills = [], instructions = '', notes = '' }) => {
      Object.assign(harness, { guides, skills });
      addMemoryVersion(harness.db, null, instructions, null);
      addMemoryVersion(harness.db, 'p', notes, null);
      await harness.send('Go');
      return JSON.stringify(harness.last().body).includes('Merger');
    };
    // The text is first in the system prompt. The second time, it is in a note if it has only been added.
    const sent = [await sendWith(before), await sendWith(after), await sendWith(before), await sendWith(after)];
    expect([sent, harness.strict.refusals]).toEqual([[true, false, true, false], []]);
  });
});

test('notes that have grown too long are folded into the system prompt', async () => {
  const harness = await openHarness(OPENAI);
  let text = 'Be careful. '.repeat(1600);
  for (const round of [1, 2, 3, 4, 5]) {
    text = `Version ${round}.\n${text}`;
    harness.guides = guide(text);
    await harness.send('Go');
  }
  const versions = (text) => /Version (\d)/.exec(text)[1];
  expect(harness.strict.requests.map(({ system }) => versions(system)).join('')).toBe('11115');
  expect(harness.strict.requests.map(({ instructions }) => versions(instructions)).join('')).toBe('12345');
});

test('a note tells apart paragraphs that begin alike', () => {
  const [a, b] = ['a', 'b'].map((end) => `${'Same start. '.repeat(10)}${end}`);
  expect(describeInstructionChange(`${a}\n\n${b}`, a)).toContain(`begins "${b}".`);
  expect(describeInstructionChange(`${a}\n\n${b}`, `${b}\n\n${a}`)).toBeNull();
});

describe('where the start of an Anthropic request has to change', () => {
  async function compactOnce(options) {
    const harness = await openHarness(ANTHROPIC, { binds: true, context: 20_000, ...options });
    harness.outcome = () => ({ state: 'done', output: 'log line\n'.repeat(300) });
    const stepsSinceSummary = () => harness.strict.requests.toReversed().findIndex(({ tools }) => tools.length === 0);
    harness.strict.otherwise = () => (stepsSinceSummary() < 4 ? runs(`step-${harness.ran.length}`) : 'Done.');
    await harness.send('Go');
    return harness;
  }

  test('no request fails, and the reasoning since then is kept', async () => {
    const { strict } = await compactOnce();
    expect(strict.refusals).toEqual([]);
    const after = strict.requests.slice(-4);
    expect(after.map(({ dropped }) => dropped.length > 0)).toEqual([true, false, false, false]);
    expect(after.map((request) => signaturesIn(request).length)).toEqual([0, 1, 2, 3]);
  });

  test('a gateway that does not know block binding still gets thinking and cache marks', async () => {
    const unknown = 'thinking.adaptive.block_binding: Extra inputs are not permitted';
    const harness = await compactOnce({ refuses: ({ body }) => body.thinking?.block_binding && unknown });
    expect(harness.strict.refusals).toEqual([unknown, expect.stringContaining('bound to a different conversation')]);
    expect(harness.last().body).toMatchObject({ thinking: { type: 'adaptive' }, system: [{ cache_control: {} }] });
  });
});
