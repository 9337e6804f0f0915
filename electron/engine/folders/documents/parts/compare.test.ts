import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import JSZip from 'jszip';
import { afterAll, describe, expect, test } from 'vitest';
import { findDroppedParts, isPackagedDocument } from './compare.ts';

const DAMAGED = ['possibly everything (it is damaged or has a password)'];
const TOO_LARGE = ['possibly some parts (it is too large to check)'];

const folder = mkdtempSync(join(tmpdir(), 'guesthouse-parts-'));
let files = 0;
afterAll(() => rmSync(folder, { recursive: true }));

function fileOf(bytes) {
  const path = join(folder, String(files++));
  writeFileSync(path, bytes);
  return path;
}

async function zipOf(entries) {
  const zip = new JSZip();
  for (const [name, content] of Object.entries(entries)) if (content !== undefined) zip.file(name, content);
  return fileOf(
    await zip.generateAsync({ type: 'nodebuffer', compression: 'DEFLATE', compressionOptions: { level: 1 } }),
  );
}

const dropped = async (before, after) => findDroppedParts(await zipOf(before), await zipOf(after));

/** A part, with those that it links to. Their ids are r0, r1 and so on. */
const part = (kind, name, content, ...links) => ({ kind, name, content, links });

/** The entries of an Office Open XML package. */
function office(...roots) {
  const entries = { '[Content_Types].xml': '<Types/>' };
  function add(source, links) {
    const listed = links.map(({ kind, name }, at) => {
      const target = posix.relative(posix.dirname(source), name);
      return `<Relationship Id="r${at}" Type="urn:test/${kind}" Target="${encodeURI(target)}"/>`;
    });
    const name = posix.join(posix.dirname(source), '_rels', `${posix.basename(source)}.rels`);
    if (links.length > 0) entries[name] = `<Relationships>${listed.join('')}</Relationships>`;
    for (const link of links) {
      entries[link.name] = link.content;
      add(link.name, link.links);
    }
  }
  add('', roots);
  return entries;
}

function workbook(sheetXml = '', sheetLinks = [], bookLinks = []) {
  const sheet = part('worksheet', 'xl/sheets/sheet1.xml', `<worksheet>${sheetXml}</worksheet>`, ...sheetLinks);
  return office(
    part('officeDocument', 'xl/workbook.xml', '<workbook><sheet r:id="r0"/></workbook>', sheet, ...bookLinks),
  );
}

function word(body, ...links) {
  return office(part('officeDocument', 'word/document.xml', `<w:document>${body}</w:document>`, ...links));
}

const image = (name, bytes) => part('image', `media/${name}.png`, bytes);
const shown = (...ids) => ids.map((id) => `<pic:pic><a:blip r:embed="${id}"/></pic:pic>`).join('');
const cells = (xml) => `<sheetData><row>${xml}</row></sheetData>`;

test('a packaged document is known by its extension, in any case', () => {
  const packaged = ['a.xlsx', 'x/B.XLSM', 'a.Docx', 'a.docm', 'a.pptx', 'a.xlsb', 'a.odt', 'a.ODS', 'a.odp'];
  const others = ['a.xls', 'a.doc', 'a.pdf', 'a.zip', 'a.fodt', 'xlsx', 'a.xlsx.bak', 'a.xlsx/notes'];
  expect([...packaged, ...others].filter(isPackagedDocument)).toEqual(packaged);
});

describe('what is lost', () => {
  test('pictures in cells, without the parts that only served them', async () => {
    const drawing = part('drawing', 'xl/drawing1.xml', `<wsDr>${shown('r0')}</wsDr>`, image('over', 'A'));
    const inCells = '<rels><rel r:id="r0"/><rel r:id="r1"/></rels>';
    const before = workbook(
      `${cells('<c vm="1"/><c vm="2"/><c/>')}<drawing r:id="r0"/>`,
      [drawing],
      [part('richValueRel', 'xl/rich.xml', inCells, image('1', 'B'), image('2', 'C'))],
    );
    expect(await dropped(before, workbook('<drawing r:id="r0"/>', [drawing]))).toEqual(['2 of 3 pictures']);
  });

  test('a picture whose file stays in the package but is no longer shown', async () => {
    expect(await dropped(word(shown('r0'), image('a', 'A')), word('', image('a', 'A')))).toEqual(['1 picture']);
  });

  test('one of two places that show the same picture', async () => {
    const [before, after] = [word(shown('r0', 'r0'), image('a', 'A')), word(shown('r0'), image('a', 'A'))];
    expect(await dropped(before, after)).toEqual(['1 of 2 pictures']);
  });

  test('a picture that another replaced', async () => {
    expect(await dropped(word(shown('r0'), image('a', 'A')), word(shown('r0'), image('a', 'B')))).toEqual([
      '1 picture',
    ]);
  });

  test('a chart whose sheet no longer uses its drawing', async () => {
    const drawing = part('drawing', 'xl/d.xml', '<wsDr><c:chart r:id="r0"/></wsDr>', part('chart', 'xl/c.xml', '<c/>'));
    expect(await dropped(workbook('<drawing r:id="r0"/>', [drawing]), workbook('', [drawing]))).toEqual(['1 chart']);
  });

  test('a pivot table, macros and a part of an unknown kind, each by name', async () => {
    const before = workbook(
      '',
      [part('pivotTable', 'xl/pivot.xml', '<p/>', part('pivotCacheDefinition', 'xl/cache.xml', '<c/>'))],
      [part('vbaProject', 'xl/vba.bin', 'code'), part('hologram', 'xl/new.bin', '')],
    );
    const after = workbook('', [], [part('somethingElse', 'xl/new.bin', '')]);
    expect(await dropped(before, after)).toEqual(['1 pivot table', '1 macro project', '1 other part']);
  });

  test('a supporting part, when it alone is gone', async () => {
    const before = workbook('', [], [part('styles', 'xl/styles.xml', '<styleSheet/>')]);
    expect(await dropped(before, workbook())).toEqual(['1 of 2 supporting parts']);
  });

  test('a sheet that is linked to and missing', async () => {
    expect(await dropped(workbook(), { ...workbook(), 'xl/sheets/sheet1.xml': undefined })).toEqual(['1 sheet']);
  });

  test.each([
    ['<dataValidation/><x14:dataValidation/>', '<dataValidation/>', '1 of 2 data validations'],
    ['<cfRule/><x14:cfRule/>', '', '2 conditional formats'],
    ['<extLst><ext><x14:sparkline/></ext></extLst>', '', '1 sparkline'],
    ['<extLst><ext><x99:novelty/></ext></extLst>', '', '1 sheet extension'],
    ['<sheetProtection sheet="1"/>', '<sheetProtection sheet="0"/>', '1 protection against edits'],
    [cells('<c><f>1</f></c><c><f>2</f></c>'), cells('<c><v>1</v></c><c><v>2</v></c>'), '2 formulas'],
  ])('in a sheet: %s', async (before, after, phrase) => {
    expect(await dropped(workbook(before), workbook(after))).toEqual([phrase]);
  });

  test.each([
    ['<w:ins/><w:del/>', '2 tracked changes'],
    ['<m:oMathPara><m:oMath/></m:oMathPara>', '1 equation'],
    ['<w:fldChar w:fldCharType="begin"/><w:fldChar w:fldCharType="end"/>', '1 field'],
    ['<w:commentReference/>', '1 comment'],
    ['<mc:Choice><w:txbxContent/></mc:Choice><mc:Fallback><w:txbxContent/></mc:Fallback>', '1 text box'],
  ])('in a text: %s', async (body, phrase) => {
    expect(await dropped(word(body), word(''))).toEqual([phrase]);
  });

  test('a footnote that lost its mark, or its text', async () => {
    const notes = (xml) =>
      part('footnotes', 'word/notes.xml', `<w:footnotes><w:footnote w:type="separator"/>${xml}</w:footnotes>`);
    const before = word('<w:footnoteReference/>', notes('<w:footnote/>'));
    expect(await dropped(before, word('', notes('<w:footnote/>')))).toEqual(['1 footnote']);
    expect(await dropped(before, word('<w:footnoteReference/>', notes('')))).toEqual(['1 footnote']);
    expect(await dropped(word('', notes('')), word(''))).toEqual([]);
  });

  test('parts of an OpenDocument file', async () => {
    const text = (xml) => `<office:text>${xml}<draw:frame><draw:image/></draw:frame></office:text>`;
    const before = {
      'content.xml': text('<office:annotation/><text:note><text:note-body/></text:note>'),
      'Pictures/1.png': 'A',
      'Basic/Standard/Module1.xml': '<module/>',
      'Thumbnails/thumbnail.png': 'T',
    };
    const after = { 'content.xml': text(''), 'Pictures/renamed.png': 'A' };
    expect(await dropped(before, after)).toEqual(['1 macro module', '1 comment', '1 footnote']);
    expect(await dropped(after, before)).toEqual([]);
  });
});

describe('what is no loss', () => {
  test('parts that were renamed, reordered, or stored once instead of twice', async () => {
    const before = word(shown('r0', 'r1', 'r2'), image('1', 'A'), image('2', 'B'), image('3', 'B'));
    expect(await dropped(before, word(shown('r1', 'r0', 'r0'), image('Bild ä', 'B'), image('9', 'A')))).toEqual([]);
  });

  test('parts that Office makes again, and one that nothing led to', async () => {
    const remade = [part('calcChain', 'xl/chain.xml', '<c/>'), part('thumbnail', 'thumb.jpeg', 'T')];
    const before = workbook('', [part('printerSettings', 'xl/printer.bin', 'P')], remade);
    expect(await dropped({ ...before, 'xl/media/stray.png': 'S' }, workbook())).toEqual([]);
  });

  test('a formula that a value replaced, and whatever was added', async () => {
    const after = workbook(`${cells('<c><f>1</f></c><c><v>2</v></c>')}<dataValidation/>`);
    expect(await dropped(workbook(cells('<c><f>1</f></c><c><f>2</f></c>')), after)).toEqual([]);
  });

  test('another encoding or prefix', async () => {
    const utf16 = Buffer.from('\ufeff<x:worksheet><x:cfRule/></x:worksheet>', 'utf16le');
    expect(await dropped(workbook('<cfRule/>'), { ...workbook(), 'xl/sheets/sheet1.xml': utf16 })).toEqual([]);
  });

  test('filling an empty file', async () => {
    expect(await findDroppedParts(fileOf(''), await zipOf(workbook()))).toEqual([]);
  });

  test('parts that link to each other', async () => {
    const circle = workbook('', [part('parent', 'xl/workbook.xml', '<workbook><sheet r:id="r0"/></workbook>')]);
    expect(await dropped(circle, circle)).toEqual([]);
  });
});

describe('doubt is a loss', () => {
  test.each([
    ['empty', async () => fileOf('')],
    ['no zip file', async () => fileOf('a,b\n1,2\n')],
    ['cut short', async () => fileOf(readFileSync(await zipOf(workbook())).subarray(0, -30))],
    ['missing', async () => join(folder, 'missing')],
    ['a zip file of something else', () => zipOf({ 'a.txt': 'a' })],
    ['not well formed', () => zipOf(workbook('<row>'))],
    ['without the text of its cells', () => zipOf(workbook(cells('<c t="s"><v>0</v></c>')))],
    ['ambiguous', () => zipOf({ ...workbook(), 'XL/workbook.xml': '<workbook/>' })],
    ['using entities', () => zipOf({ ...workbook(), 'xl/workbook.xml': '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>' })],
  ])('a new version that is %s', async (_, make) => {
    expect(await findDroppedParts(await zipOf(workbook()), await make())).toEqual(DAMAGED);
  });

  test('an earlier version that cannot be read', async () => {
    const phrases = await findDroppedParts(fileOf('encrypted'), await zipOf(workbook()));
    expect(phrases).toEqual([expect.stringContaining('your version is damaged or has a password')]);
  });

  test.each([
    ['nested without end', '<a>'.repeat(1000)],
    ['one huge attribute', `<a b="${'x'.repeat(5 * 1024 * 1024)}"/>`],
  ])('XML that is %s', async (_, xml) => {
    expect(await dropped(workbook(), workbook(xml))).toEqual(TOO_LARGE);
  });

  test.each([
    ['2 GiB, which is not unpacked', 2 ** 31, TOO_LARGE],
    ['less than it unpacks to', 5, DAMAGED],
  ])('a part whose stated size is %s', async (_, size, phrases) => {
    const bytes = readFileSync(await zipOf(workbook()));
    // In the central directory, an entry's unpacked size stands 22 bytes before its name.
    bytes.writeUInt32LE(size, bytes.lastIndexOf('xl/sheets/sheet1.xml') - 22);
    expect(await findDroppedParts(await zipOf(workbook()), fileOf(bytes))).toEqual(phrases);
  });

  test('a damaged byte anywhere gives an answer, and never an exception', async () => {
    const before = await zipOf(word(shown('r0'), image('a', 'A')));
    const bytes = readFileSync(before);
    const answers = new Set();
    for (let at = 0; at < bytes.length; at += 23) {
      const after = fileOf(bytes.with(at, bytes[at] ^ 0xff));
      answers.add((await findDroppedParts(before, after)).join());
    }
    expect(answers).toContain(DAMAGED[0]);
  });
});
