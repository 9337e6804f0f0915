import { describe, expect, test } from 'vitest';
import { MODELS } from '../../../../e2e/support/strict/server.ts';
import { addPicture } from '../../store/tables/pictures.ts';
import { openHarness, resultsIn, runs } from '../testing/harness.ts';
import { choosePictures } from './pictures.ts';
import { buildSteps } from './transcript.ts';

const [ANTHROPIC, , GOOGLE, COMPATIBLE] = MODELS;
const png = (name, mediaType = 'image/png') => ({ mediaType, bytes: Buffer.from(name) });
const names = ({ pictures }) => pictures.map((picture) => picture.split(':')[1]);

async function deskFor(model, options) {
  const harness = await openHarness(model, options);
  harness.outcome = (command) => ({
    state: 'done',
    output: 'Shown.',
    pictures: command === 'none' ? [] : [png(command)],
  });
  harness.attach =
    (...pictures) =>
    (message) => {
      for (const picture of pictures) addPicture(harness.db, { message }, picture);
    };
  return harness;
}

describe.each(MODELS)('%s', (model) => {
  test('gets attachments and the pictures of tools as bytes, in order', async () => {
    const harness = await deskFor(model);
    harness.strict.next(runs('page-1', 'none', 'page-2'));
    await harness.send('Compare', harness.attach(png('photo', 'image/jpeg')));
    expect(harness.last().pictures).toEqual(['image/jpeg:photo', 'image/png:page-1', 'image/png:page-2']);
    const inResults = harness.last().turns.some(({ results, pictures }) => results.length > 0 && pictures.length > 0);
    expect(inResults).toBe(model !== GOOGLE && model !== COMPATIBLE);
    expect(harness.strict.refusals).toEqual([]);
  });

  test('goes on without pictures that it refuses, and is told so, also after a restart', async () => {
    const harness = await deskFor(model, {
      refuses: ({ pictures }) => pictures.length > 0 && 'image input is not supported',
    });
    harness.strict.next(runs('chart'), runs('none'));
    await harness.send('Look');
    harness.restart();
    await harness.send('And now?');
    expect(resultsIn(harness.last())[0]).toMatch(/^Shown\.\n.*picture is left out.*refused/);
    expect(harness.strict.refusals).toHaveLength(1);
    expect(harness.shown('notice')).toEqual([expect.stringContaining('image input is not supported')]);

    harness.model = model === ANTHROPIC ? COMPATIBLE : ANTHROPIC;
    harness.strict.refuses = () => null;
    await harness.send('Can you see it?');
    expect(names(harness.last())).toEqual(['chart']);
  });
});

test.each([
  [ANTHROPIC, ['abcdefghijklmnopqrst', 'qrstu', 'qrstuv']],
  [COMPATIBLE, ['opqrst', 'opqrstu', 'opqrstuv']],
])('%s keeps its pictures up to its limit, and then most go at once', async (model, last) => {
  const harness = await deskFor(model);
  harness.strict.next(...[...'abcdefghijklmnopqrstuv'].map((name) => runs(name)));
  await harness.send('Page through');
  expect(harness.strict.requests.slice(-3).map((request) => names(request).join(''))).toEqual(last);
  expect(resultsIn(harness.last())[0]).toContain('only the latest few');
  await harness.send('And these', harness.attach(...[...'123456'].map((name) => png(name))));
  expect(names(harness.last()).join('')).toMatch(/123456$/);
});

test('large pictures make way before a request has too many bytes', async () => {
  const harness = await deskFor(GOOGLE);
  const prompt = (name) => harness.chat.addPrompt('t', 'main', name, 'complete');
  for (const name of 'abcd') harness.attach(png(name.padEnd(3_500_000)))(prompt(name));
  const [steps, model] = [buildSteps(harness.chat.thread('t', 'main'), []), await harness.resolve()];
  const countSent = (length) =>
    [...choosePictures(harness.db, steps.slice(0, length), model, { cap: 30_000 }).values()].map(
      ({ files }) => files.length,
    );
  expect([countSent(3), countSent(4)]).toEqual([
    [1, 1, 1],
    [0, 0, 0, 1],
  ]);
});

test.each([
  [{ status: 400, message: 'Could not process image' }],
  [{ status: 400, message: 'messages[0].content must be a string' }],
  [{ status: 404, message: 'No endpoints found that support image input' }],
  [{ status: 413, message: 'Request Entity Too Large' }],
  [{ status: 500, message: 'image input is not supported - hint: you may need to provide the mmproj' }],
])('after %j one picture is given up, and the next is tried', async (refusal) => {
  const harness = await deskFor(COMPATIBLE);
  harness.strict.next(refusal, runs('good'));
  await harness.send('Look', harness.attach(png('broken')));
  expect(harness.strict.requests.map(names)).toEqual([['broken'], [], ['good']]);
});

test('a refusal that has another cause does not cost the pictures', async () => {
  const harness = await deskFor(COMPATIBLE);
  harness.strict.next(...Array(2).fill({ status: 400, message: 'Bad day' }));
  await expect(harness.send('Look', harness.attach(png('photo')))).rejects.toThrow('Bad day');
  await harness.send('Again');
  expect(names(harness.last())).toEqual(['photo']);
});

test('a picture of a kind or size that the provider does not take is left out with the reason', async () => {
  const harness = await deskFor(GOOGLE);
  await harness.send('', harness.attach(png('moving', 'image/gif'), png('x'.repeat(4_000_000)), png('fine')));
  expect(names(harness.last())).toEqual(['fine']);
  expect(harness.last().turns[0].text).toMatch(/cannot be sent image\/gif.*too large to send/s);
  expect(harness.strict.refusals).toEqual([]);
});
