import './diff.css';
import { UnfoldVertical } from 'lucide-react';
import { type CSSProperties, memo, type ReactElement, type ReactNode, useMemo, useState } from 'react';
import { plural } from '../../../electron/protocol/format.ts';
import { useMutation } from '../../engine/useMutation.ts';
import { Button } from '../../ui/Button.tsx';
import { ErrorNote } from '../../ui/Callout.tsx';
import { VirtualList } from '../../ui/VirtualList.tsx';
import { DiffHighlighter } from './DiffHighlighter.ts';
import { type DiffDisplay, SplitLine, UnifiedLine } from './DiffLines.tsx';
import {
  type DisplayLine,
  hasWindowsEndings,
  type RevealedLines,
  toDisplayLines,
  toSplitRows,
} from './displayLines.ts';
import { parseHunks } from './hunks.ts';

const BLOCK_SIZE = 30;
/** A longer diff takes a noticeable time to lay out, so it is shown only after a click. */
const MAX_AUTO_SHOWN_LINES = 60_000;
const LINE_HEIGHT = 19;
const REVEALED_AT_ONCE = 40;
/** How many unchanged lines the engine puts around a change, where the file has them. */
const CONTEXT_LINES = 3;

interface Props {
  hunks: string;
  language?: string;
  split?: boolean;
  /** Renders the buttons in a hunk's header. */
  controls?(hunk: number): ReactNode;
  /** Fetches lines of the new version, numbered from 1, so that more context can be shown around the hunks. */
  read?(from: number, count: number): Promise<{ lines: string[]; more: boolean }>;
}

function countLines(text: string): number {
  let lines = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) lines++;
  return lines;
}

export const Diff = memo(function Diff(props: Props): ReactElement {
  const [wanted, setWanted] = useState(false);
  const lines = useMemo(() => countLines(props.hunks), [props.hunks]);
  if (lines <= MAX_AUTO_SHOWN_LINES || wanted) return <Hunks key={props.hunks} {...props} />;
  return (
    <div className="hunk-head row">
      <Button variant="quiet" className="small" icon={UnfoldVertical} onClick={() => setWanted(true)}>
        Show {plural(lines, 'line')}
      </Button>
    </div>
  );
});

function Hunks({ hunks, language = '', split = false, controls, read }: Props): ReactElement {
  const [revealed, setRevealed] = useState<RevealedLines>({ above: {}, below: [] });
  const [atEnd, setAtEnd] = useState(false);
  const { error, run } = useMutation();
  const parsed = useMemo(() => parseHunks(hunks), [hunks]);
  const lines = useMemo(() => toDisplayLines(parsed, revealed), [parsed, revealed]);
  const pairs = useMemo(() => (split ? toSplitRows(lines) : null), [lines, split]);
  const display = useMemo(
    (): DiffDisplay => ({ highlighter: new DiffHighlighter(lines, language), isCrlf: hasWindowsEndings(lines) }),
    [lines, language],
  );
  const last = lines.findLast(({ kind }) => kind !== 'remark');
  const digits = String(
    Math.max(...(['before', 'after'] as const).map((side) => lines.findLast((line) => line[side])?.[side] ?? 0)),
  ).length;
  const mayHaveMoreLines = !atEnd && parsed.slice(-CONTEXT_LINES).every(({ kind }) => kind === 'same');

  async function revealAbove(hunk: number, gap: { from: number; count: number }): Promise<void> {
    const wanted = Math.min(gap.count, REVEALED_AT_ONCE);
    const found = (await read?.(gap.from + gap.count - wanted, wanted))?.lines ?? [];
    setRevealed(({ above, below }) => ({ above: { ...above, [hunk]: [...found, ...(above[hunk] ?? [])] }, below }));
  }

  async function revealBelow(): Promise<void> {
    const found = await read?.((last?.after ?? 0) + 1, REVEALED_AT_ONCE);
    setRevealed(({ above, below }) => ({ above, below: [...below, ...(found?.lines ?? [])] }));
    setAtEnd(!found?.more);
  }

  function header({ index, hunk = 0, gap }: DisplayLine): ReactNode {
    if (!controls && !gap?.count) return null;
    const hidden = plural(gap?.count ?? 0, 'unchanged line');
    return (
      <div key={index} className="hunk-head row">
        {controls && <span>Part {hunk + 1}</span>}
        {gap && gap.count > 0 && read && (
          <Button
            variant="quiet"
            className="small shrinks"
            icon={UnfoldVertical}
            label={`Show more of the ${hidden} above`}
            onClick={() => run(() => revealAbove(hunk, gap))}
          >
            <span className="clip">{hidden}</span>
          </Button>
        )}
        {gap && gap.count > 0 && !read && <span className="clip">{hidden}</span>}
        <span className="grow" />
        {controls?.(hunk)}
      </div>
    );
  }

  return (
    <div className="diff" style={{ '--digits': digits } as CSSProperties}>
      {display.isCrlf && <p className="hunk-head">Lines end as on Windows (CRLF)</p>}
      {pairs ? (
        <VirtualList key="split" items={pairs} blockSize={BLOCK_SIZE} itemHeight={LINE_HEIGHT}>
          {(pair, at) =>
            pair[0]?.kind === 'hunk' ? header(pair[0]) : <SplitLine key={`pair ${at}`} pair={pair} display={display} />
          }
        </VirtualList>
      ) : (
        <VirtualList key="unified" items={lines} blockSize={BLOCK_SIZE} itemHeight={LINE_HEIGHT}>
          {(line) =>
            line.kind === 'hunk' ? header(line) : <UnifiedLine key={line.index} line={line} display={display} />
          }
        </VirtualList>
      )}
      {read && mayHaveMoreLines && (
        <div className="hunk-head row">
          <Button variant="quiet" className="small" icon={UnfoldVertical} onClick={() => run(revealBelow)}>
            Show what follows
          </Button>
        </div>
      )}
      <ErrorNote error={error} />
    </div>
  );
}
