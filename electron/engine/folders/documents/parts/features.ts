import { getAttribute, type XmlElement } from './elements.ts';

/** One way to count something that a document can lose. If two features share a name, the greater loss is reported. */
export interface Feature {
  name: string;
  plural?: string;
  /** The kinds of part that count. A part's kind is the last word of the type of the relationship that leads to it. */
  parts?: string[];
  /** The elements that count, as `name` or `parent/name`, in Office Open XML and in OpenDocument. */
  elements?: string[];
  where?: (element: XmlElement) => boolean;
  /** A part counts as kept only if the new document has a part with the same bytes. */
  byContent?: true;
  /** This feature only serves another and is lost along with it, so it is reported only if nothing else is. */
  supporting?: true;
  /** Removing some of these is an ordinary edit, so only the loss of all is reported. */
  onlyIfAllLost?: true;
}

const has = (name: string) => (element: XmlElement) => getAttribute(element, name) !== undefined;
const isNotNamed = (name: string) => (element: XmlElement) => getAttribute(element, 'name') !== name;
const isOn = (element: XmlElement, name: string): boolean => /^(1|true|on)$/.test(getAttribute(element, name) ?? '');
/** The lines that divide notes from the text are stored as notes with a type, and do not count. */
const isNote = (element: XmlElement): boolean => (getAttribute(element, 'type') ?? 'normal') === 'normal';

/** Programs recreate these parts or do without them. The contents of those on the last line are counted by element. */
export const UNCOUNTED_PARTS =
  `calcChain thumbnail printerSettings extended-properties volatileDependencies xlBinaryIndex
  stylesWithEffects webSettings fontTable viewProps presProps tableStyles revisionInfo changesInfo person people
  sharedStrings drawing vmlDrawing comments footnotes endnotes custom-properties`.split(/\s+/);

/** A part whose kind is named nowhere in this file counts as this feature. */
export const OTHER_PART: Feature = { name: 'other part' };

export const FEATURES: readonly Feature[] = [
  {
    name: 'sheet',
    parts: ['worksheet', 'chartsheet', 'dialogsheet', 'xlMacrosheet', 'xlIntlMacrosheet'],
    elements: ['spreadsheet/table'],
  },
  { name: 'slide', parts: ['slide'], elements: ['presentation/page', 'drawing/page'] },
  { name: 'picture', parts: ['image'], byContent: true },
  // One picture file may be shown in several places. A cell's `vm` attribute points to the picture or linked data in
  // it.
  {
    name: 'picture',
    elements: ['pic', 'imagedata', 'frame/image', 'row/c'],
    where: (element) => element.name !== 'c' || element.attributes.vm !== undefined,
  },
  { name: 'sound or video', plural: 'sounds or videos', parts: ['audio', 'video', 'media'], byContent: true },
  { name: 'chart', parts: ['chart', 'chartEx'], elements: ['chart/plot-area'] },
  { name: 'diagram', parts: ['diagramData'] },
  { name: 'shape', elements: ['sp', 'cxnSp', 'wsp', 'pict/shape', 'custom-shape'] },
  { name: 'text box', plural: 'text boxes', elements: ['txbxContent', 'text-box'] },
  { name: 'pivot table', parts: ['pivotTable'], elements: ['data-pilot-table'] },
  { name: 'slicer', elements: ['slicers/slicer', 'timelines/timeline'] },
  { name: 'table', parts: ['table'], elements: ['tbl', 'text/table', 'section/table', 'database-range'] },
  { name: 'macro project', parts: ['vbaProject'], byContent: true },
  { name: 'macro module', parts: ['script'] },
  { name: 'embedded object', parts: ['oleObject', 'package'], elements: ['frame/object', 'frame/object-ole'] },
  { name: 'form control', parts: ['ctrlProp', 'control'], elements: ['shapes/control', 'p/control'] },
  { name: 'data connection', elements: ['connections/connection'] },
  { name: 'link to another workbook', plural: 'links to other workbooks', parts: ['externalLink'] },
  { name: 'comment', elements: ['commentList/comment', 'comments/comment', 'cmLst/cm', 'annotation'] },
  { name: 'comment', elements: ['commentReference', 'threadedComment'] },
  { name: 'footnote', elements: ['footnotes/footnote', 'note-body'], where: isNote },
  { name: 'footnote', elements: ['footnoteReference'] },
  { name: 'endnote', elements: ['endnotes/endnote'], where: isNote },
  { name: 'endnote', elements: ['endnoteReference'] },
  {
    name: 'tracked change',
    parts: ['revisionLog'],
    elements: ['ins', 'del', 'moveFrom', 'moveTo', 'rPrChange', 'pPrChange', 'changed-region', 'cell-content-change'],
  },
  { name: 'equation', elements: ['oMath', 'math/semantics'] },
  {
    name: 'header or footer',
    plural: 'headers or footers',
    parts: ['header', 'footer'],
    elements: ['oddHeader', 'oddFooter', 'master-page/header', 'master-page/footer'],
  },
  { name: 'page of speaker notes', plural: 'pages of speaker notes', parts: ['notesSlide'], elements: ['page/notes'] },
  {
    name: 'animation',
    elements: ['cTn', 'par'],
    where: (element) => has('presetID')(element) || has('preset-id')(element),
  },
  { name: 'link', elements: ['hyperlink', 'hlinkClick', 'p/a', 'h/a', 'span/a'] },
  { name: 'bookmark', elements: ['bookmarkStart', 'bookmark', 'bookmark-start'], where: isNotNamed('_GoBack') },
  {
    name: 'field',
    elements: ['fldSimple', 'fldChar'],
    where: (element) => (getAttribute(element, 'fldCharType') ?? 'begin') === 'begin',
  },
  { name: 'content control', elements: ['sdt'] },
  { name: 'data validation', elements: ['dataValidation', 'content-validation'] },
  { name: 'conditional format', elements: ['cfRule', 'conditional-format'] },
  { name: 'sparkline', elements: ['sparkline'] },
  { name: 'filter', elements: ['worksheet/autoFilter'] },
  {
    name: 'named range',
    elements: ['definedName', 'named-range', 'named-expression'],
    where: isNotNamed('_xlnm._FilterDatabase'),
  },
  { name: 'merged range', elements: ['mergeCell'] },
  {
    name: 'formula',
    elements: ['c/f', 'table-cell'],
    where: (element) => element.name === 'f' || has('formula')(element),
    onlyIfAllLost: true,
  },
  { name: 'text style within a cell', plural: 'text styles within cells', elements: ['si/r', 'is/r'] },
  {
    name: 'protection against edits',
    plural: 'protections against edits',
    elements: ['sheetProtection', 'workbookProtection', 'documentProtection'],
    where: (element) => ['sheet', 'lockStructure', 'enforcement'].some((name) => isOn(element, name)),
  },
  { name: 'digital signature', parts: ['signature'] },
  { name: 'sensitivity label', elements: ['labelList/label'] },
  { name: 'custom property', plural: 'custom properties', elements: ['Properties/property', 'meta/user-defined'] },
  { name: 'block of custom data', plural: 'blocks of custom data', parts: ['customXml'] },
  { name: 'embedded font', parts: ['font'] },
  { name: 'slide layout', parts: ['slideLayout'] },
  OTHER_PART,
  { name: 'chart style', parts: ['chartStyle', 'chartColorStyle'], supporting: true },
  {
    name: 'sheet extension',
    elements: ['extLst/ext'],
    where: (ext) => ext.parent?.parent?.name === 'worksheet',
    supporting: true,
  },
  {
    name: 'supporting part',
    parts: `officeDocument core-properties styles theme themeOverride settings numbering slideMaster notesMaster
      sheetMetadata richValueRel rdRichValue rdRichValueStructure rdRichValueTypes pivotCacheDefinition
      pivotCacheRecords slicer slicerCache timeline timelineCache connections queryTable customXmlProps
      commentsExtended commentsIds commentsExtensible commentAuthors threadedComment chartUserShapes diagramLayout
      diagramColors diagramQuickStyle diagramDrawing activeXControlBinary wordVbaData classificationlabels origin`.split(
      /\s+/,
    ),
    supporting: true,
  },
];
