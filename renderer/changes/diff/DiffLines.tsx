import { memo, type ReactElement, useEffect, useMemo, useState } from 'react';
import { mergeSpans, type Span } from '../../ui/highlight/spans.ts';
import type { CommentAnchor } from '../comments/comments.ts';
import { CommentButton, InlineComment } from '../comments/InlineComment.tsx';
import type { DiffHighlighter } from './DiffHighlighter.ts';
import { diffWords } from './diffWords.ts';
import type { DisplayLine, SplitRow } from './displayLines.ts';
import { LongText } from './LongText.tsx';

const SIGNS: Partial<Record<DisplayLine['kind'], string>> = { added: '+', removed: '−' };

export interface DiffDisplay {
  highlighter: DiffHighlighter;
  /** Whether every line ends in CRLF. The carriage returns are then not shown. */
  isCrlf: boolean;
}

function toCommentAnchor({ kind, before, after, text }: DisplayLine): CommentAnchor | null {
  if (kind === 'remark') return null;
  return { place: kind === 'removed' ? `removed line ${before}` : `line ${after}`, quote: text };
}

function Code({ line, display: { highlighter, isCrlf } }: { line: DisplayLine; display: DiffDisplay }): ReactElement {
  const [syntax, setSyntax] = useState<{ text: string; spans: Span[] } | null>(null);
  useEffect(() => highlighter.watch(line, (spans) => setSyntax({ text: line.text, spans })), [highlighter, line]);
  const words = useMemo(() => {
    if (!line.partner) return [];
    if (line.kind === 'removed') return diffWords(line.text, line.partner.text).before;
    return diffWords(line.partner.text, line.text).after;
  }, [line]);
  const spans = mergeSpans(syntax?.text === line.text ? syntax.spans : [], words);
  return <LongText text={isCrlf ? line.text.replace(/\r$/, '') : line.text} spans={spans} />;
}

interface LineCellProps {
  line: DisplayLine | undefined;
  /** The side of the split view. This is absent in the unified view, where a line shows both numbers. */
  side?: 'before' | 'after';
  display: DiffDisplay;
}

function LineCell({ line, side, display }: LineCellProps): ReactElement {
  if (!line) return <div className="diff-line blank" />;
  const anchor = side === 'before' && line.kind === 'same' ? null : toCommentAnchor(line);
  return (
    <div className={`diff-line commentable ${line.kind}`}>
      {side !== 'after' && <span className="diff-number">{line.before}</span>}
      {side !== 'before' && <span className="diff-number">{line.after}</span>}
      <span className="diff-sign">
        {SIGNS[line.kind]}
        {anchor && <CommentButton anchor={anchor} isTabStop={line.index === 1} />}
      </span>
      <span className="diff-text">
        {line.kind === 'remark' ? <LongText text={line.text} /> : <Code line={line} display={display} />}
      </span>
    </div>
  );
}

function renderComment(line: DisplayLine | undefined): ReactElement | null {
  const anchor = line && toCommentAnchor(line);
  return anchor ? <InlineComment anchor={anchor} /> : null;
}

export const UnifiedLine = memo(function UnifiedLine({
  line,
  display,
}: {
  line: DisplayLine;
  display: DiffDisplay;
}): ReactElement {
  return (
    <>
      <LineCell line={line} display={display} />
      {renderComment(line)}
    </>
  );
});

export const SplitLine = memo(function SplitLine({
  pair,
  display,
}: {
  pair: SplitRow;
  display: DiffDisplay;
}): ReactElement {
  const [before, after] = pair;
  return (
    <>
      <div className="diff-pair">
        <LineCell line={before} side="before" display={display} />
        <LineCell line={after} side="after" display={display} />
      </div>
      {before !== after && renderComment(before)}
      {renderComment(after)}
    </>
  );
});
