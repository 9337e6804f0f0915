import JSZip from 'jszip';
import { expect, test } from 'vitest';
import { toChange } from '../changes/review.ts';
import { World } from '../testing/world.ts';
import { checkDroppedParts } from './dropped-parts.ts';

/** A Word document with this text and this many pictures. */
function documentWith(text, pictures) {
  const links = (kind, targets) => {
    const listed = targets.map(
      (target, at) => `<Relationship Id="r${at}" Type="urn:test/${kind}" Target="${target}"/>`,
    );
    return `<Relationships>${listed.join('')}</Relationships>`;
  };
  const names = Array.from({ length: pictures }, (_, at) => `media/image${at}.png`);
  const zip = new JSZip()
    .file('[Content_Types].xml', '<Types/>')
    .file('_rels/.rels', links('officeDocument', ['word/document.xml']))
    .file(
      'word/document.xml',
      `<document>${text}${names.map((_, at) => `<blip r:embed="r${at}"/>`).join('')}</document>`,
    )
    .file('word/_rels/document.xml.rels', links('image', names));
  for (const name of names) zip.file(`word/${name}`, name);
  return zip.generateAsync({ type: 'binarystring' });
}

const [mine, whole, poorer] = await Promise.all([
  documentWith('old', 3),
  documentWith('new', 3),
  documentWith('new', 1),
]);
const cautionsOf = (world) => world.items().map((item) => toChange(item).caution);
const LACKS = expect.stringMatching(/lacks: 2 of 3 pictures/);

test.each([
  ['an edit that drops pictures asks', { 'a.docx': poorer }, [LACKS]],
  ['such an edit asks also when the document moves', { 'a.docx': null, 'done/a.docx': poorer }, [LACKS, LACKS]],
  ['such an edit asks also under a new name', { 'a.docx': null, 'a-2024.docx': poorer }, [LACKS, LACKS]],
  ['a whole version under a new name does not ask', { 'a.docx': null, 'b.docx': whole }, [null, null]],
  [
    'a deletion asks when one of several new documents may replace it',
    { 'a.docx': null, 'b.docx': whole, 'c.docx': poorer },
    [expect.stringMatching(/not been checked/), null, null],
  ],
  ['a plain deletion does not ask', { 'a.docx': null }, [null]],
  ['a version that cannot be opened asks', { 'a.docx': 'no document' }, [expect.stringMatching(/damaged/)]],
  ['an edit that keeps every part does not ask', { 'a.docx': whole }, [null]],
  ['a poorer copy beside the original does not ask', { 'b.docx': poorer }, [null]],
  ['a plain move does not ask', { 'a.docx': null, 'b.docx': mine }, [null]],
])('%s', async (_, edit, cautions) => {
  using world = await World.plain({ 'a.docx': mine });
  await world.agent(edit);
  await checkDroppedParts(world.copy);
  world.restart();
  expect(cautionsOf(world)).toEqual(cautions);
  expect((await world.applyAutomatically()).applied).toHaveLength(cautions.filter((caution) => !caution).length);
});

test('a document asks until it has been checked, and again once either side has a new version', async () => {
  const unchecked = [expect.stringMatching(/not been checked/)];
  using world = await World.plain({ 'a.docx': poorer });
  await world.agent({ 'a.docx': await documentWith('newer', 1) });
  expect(cautionsOf(world)).toEqual(unchecked);
  await checkDroppedParts(world.copy);
  expect(cautionsOf(world)).toEqual([null]);
  world.user({ 'a.docx': mine });
  await world.scan();
  await world.resolve('a.docx', 'task');
  expect(cautionsOf(world)).toEqual(unchecked);
  await checkDroppedParts(world.copy);
  expect(cautionsOf(world)).toEqual([LACKS]);
});
