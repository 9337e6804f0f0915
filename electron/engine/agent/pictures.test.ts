import { describe, expect, test } from 'vitest';
import { MODELS } from '../../../e2e/support/strict/server.ts';
import { addPicture } from '../store/tables/pictures.ts';
import { openDesk, resultsIn, runs } from './testing/desk.ts';

const [ANTHROPIC, , GOOGLE, COMPATIBLE] = MODELS;
const png = (name, mediaType = 'image/png') => ({ mediaType, bytes: Buffer.from(name) });
const names = ({ pictures }) => pictures.map((picture) => picture.split(':')[1]);

async function deskFor(model, options) {
  const desk = await openDesk(model, options);
  desk.outcome = (command) => ({ state: 'done', output: 'Shown.', pictures: command === 'none' ? [] : [png(command)] });
  desk.attach =
    (...pictures) =>
    (message) => {
      for (const picture of pictures) addPicture(desk.db, { message }, picture);
    };
  return desk;
}

describe.each(MODELS)('%s', (model) => {
  test('gets attachments and the pictures of tools as bytes, in order', async () => {
    const desk = await deskFor(model);
    desk.strict.next(runs('page-1', 'none', 'page-2'));
    await desk.send('Compare', desk.attach(png('photo', 'image/jpeg')));
    expect(desk.last().pictures).toEqual(['image/jpeg:photo', 'image/png:page-1', 'image/png:page-2']);
    const inResults = desk.last().turns.some(({ results, pictures }) => results.length > 0 && pictures.length > 0);
    expect(inResults).toBe(model !== GOOGLE && model !== COMPATIBLE);
    expect(desk.strict.refusals).toEqual([]);
  });

  test('goes on without pictures that it refuses, and is told so, also after a restart', async () => {
    const desk = await deskFor(model, {
      refuses: ({ pictures }) => pictures.length > 0 && 'image input is not supported',
    });
    desk.strict.next(runs('chart'), runs('none'));
    await desk.send('Look');
    desk.restart();
    await desk.send('And now?');
    expect(resultsIn(desk.last())[0]).toMatch(/^Shown\.\n.*picture is left out.*refused/);
    expect(desk.strict.refusals).toHaveLength(1);
    expect(desk.shown('notice')).toEqual([expect.stringContaining('image input is not supported')]);

    desk.model = model === ANTHROPIC ? COMPATIBLE : ANTHROPIC;
    desk.strict.refuses = () => null;
    await desk.send('Can you see it?');
    expect(names(desk.last())).toEqual(['chart']);
  });
});

test('only the latest few are sent, and old ones go several at a time', async () => {
  const desk = await deskFor(ANTHROPIC);
  desk.strict.next(...[...'abcdefghij'].map((name) => runs(name)));
  await desk.send('Page through');
  const sent = desk.strict.requests.slice(6).map((request) => names(request).join(''));
  expect(sent).toEqual(['abcdef', 'defg', 'defgh', 'defghi', 'ghij']);
  expect(resultsIn(desk.last())[0]).toContain('only the latest few');
  await desk.send('And these', desk.attach(...[...'123456'].map((name) => png(name))));
  expect(names(desk.last()).join('')).toBe('123456');
});

test.each([
  [{ status: 400, message: 'Could not process image' }],
  [{ status: 400, message: 'messages[0].content must be a string' }],
  [{ status: 404, message: 'No endpoints found that support image input' }],
  [{ status: 413, message: 'Request Entity Too Large' }],
  [{ status: 500, message: 'image input is not supported - hint: you may need to provide the mmproj' }],
])('after %j one picture is given up, and the next is tried', async (refusal) => {
  const desk = await deskFor(COMPATIBLE);
  desk.strict.next(refusal, runs('good'));
  await desk.send('Look', desk.attach(png('broken')));
  expect(desk.strict.requests.map(names)).toEqual([['broken'], [], ['good']]);
});

test('a refusal that has another cause does not cost the pictures', async () => {
  const desk = await deskFor(COMPATIBLE);
  desk.strict.next(...Array(2).fill({ status: 400, message: 'Bad day' }));
  await expect(desk.send('Look', desk.attach(png('photo')))).rejects.toThrow('Bad day');
  await desk.send('Again');
  expect(names(desk.last())).toEqual(['photo']);
});

test('a picture of a kind or size that the provider does not take is left out with the reason', async () => {
  const desk = await deskFor(GOOGLE);
  await desk.send('', desk.attach(png('moving', 'image/gif'), png('x'.repeat(4_000_000)), png('fine')));
  expect(names(desk.last())).toEqual(['fine']);
  expect(desk.last().turns[0].text).toMatch(/too large to send.*cannot be sent image\/gif/s);
  expect(desk.strict.refusals).toEqual([]);
});
