import { memo, type ReactElement, useEffect, useMemo, useState } from 'react';
import { overlay, type Span } from '../kit/highlight/spans.ts';
import type { Colours } from './colours.ts';
import type { Anchor } from './comments/comments.ts';
import { CommentButton, Thread } from './comments/Thread.tsx';
import { LongText } from './LongText.tsx';
import type { Line, Pair } from './rows.ts';
import { changedWords } from './words.ts';

const SIGNS: Partial<Record<Line['kind'], string>> = { added: '+', removed: '−' };

export interface DiffDisplay {
  highlighter: Colours;
  /** Whether every line ends in CRLF. The carriage returns are then not shown. */
  isCrlf: boolean;
}

function anchorOf({ kind, before, after, text }: Line): Anchor | null {
  if (kind === 'remark') return null;
  return { place: kind === 'removed' ? `removed line ${before}` : `line ${after}`, quote: text };
}

function Code({ line, display: { highlighter, isCrlf } }: { line: Line; display: DiffDisplay }): ReactElement {
  const [syntax, setSyntax] = useState<{ text: string; spans: Span[] } | null>(null);
  useEffect(() => highlighter.watch(line, (spans) => setSyntax({ text: line.text, spans })), [highlighter, line]);
  const words = useMemo(() => {
    if (!line.partner) return [];
    if (line.kind === 'removed') return changedWords(line.text, line.partner.text).before;
    return changedWords(line.partner.text, line.text).after;
  }, [line]);
  const spans = overlay(syntax?.text === line.text ? syntax.spans : [], words);
  return <LongText text={isCrlf ? line.text.replace(/\r$/, '') : line.text} spans={spans} />;
}

interface HalfProps {
  line: Line | undefined;
  /** The side of the split view. This is absent in the unified view, where a line shows both numbers. */
  side?: 'before' | 'after';
  display: DiffDisplay;
}

function Half({ line, side, display }: HalfProps): ReactElement {
  if (!line) return <div className="diff-line blank" />;
  const anchor = side === 'before' && line.kind === 'same' ? null : anchorOf(line);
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

function threadOf(line: Line | undefined): ReactElement | null {
  const anchor = line && anchorOf(line);
  return anchor ? <Thread anchor={anchor} /> : null;
}

export const UnifiedLine = memo(function UnifiedLine({
  line,
  display,
}: {
  line: Line;
  display: DiffDisplay;
}): ReactElement {
  return (
    <>
      <Half line={line} display={display} />
      {threadOf(line)}
    </>
  );
});

export const SplitLine = memo(function SplitLine({
  pair,
  display,
}: {
  pair: Pair;
  display: DiffDisplay;
}): ReactElement {
  const [before, after] = pair;
  return (
    <>
      <div className="diff-pair">
        <Half line={before} side="before" display={display} />
        <Half line={after} side="after" display={display} />
      </div>
      {before !== after && threadOf(before)}
      {threadOf(after)}
    </>
  );
});
