import { Check, ChevronRight, MessageSquare, TriangleAlert } from 'lucide-react';
import {
  type KeyboardEvent,
  type ReactElement,
  useDeferredValue,
  useId,
  useLayoutEffect,
  useMemo,
  useState,
} from 'react';
import type { Change } from '../../../electron/protocol/changes.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { VirtualList } from '../../ui/VirtualList.tsx';
import { useWrittenComments } from '../comments/comments.ts';
import type { ChangeListHandle } from '../files/ChangeList.tsx';
import { getKindLabels } from '../kinds.ts';
import { useReviewNotes, useReviewPosition } from '../state.ts';
import { buildTreeRows, type TreeRow } from './tree.ts';

const ROW_HEIGHT = 26;
const ROWS_PER_PAGE = 15;
const MAX_INDENT = 8;
const NONE: readonly Change[] = [];

interface Props {
  task: string;
  changes: readonly Change[];
  goTo: ChangeListHandle['goTo'];
}

/**
 * The tree of changed files. The tree element itself holds the focus and points at the active row with
 * `aria-activedescendant`, because most rows are not rendered at any one time.
 */
export function FileTree({ task, changes, goTo }: Props): ReactElement {
  const [closed, setClosed] = useState<ReadonlySet<string>>(new Set());
  const [cursor, setCursor] = useState<{ id: string; setAtChange: string | null } | null>(null);
  const current = useReviewPosition((place) => place.current);
  const notes = useReviewNotes(task, (all) => all);
  const viewed = useMemo(() => new Set(notes.viewed), [notes.viewed]);
  const commented = new Set(useWrittenComments(task).map(({ name }) => name));
  // Deferring lets the rest of the window render before a large tree.
  const listed = useDeferredValue(changes, NONE);
  const rows = useMemo(() => buildTreeRows(listed, closed), [listed, closed]);
  const wanted = cursor?.setAtChange === current ? cursor.id : (current ?? '');
  const isActiveRow = ({ id, change }: TreeRow): boolean =>
    id === wanted || (!change && closed.has(id) && wanted.startsWith(id));
  const active = Math.max(0, rows.findIndex(isActiveRow));
  const prefix = useId();

  useLayoutEffect(() => {
    document.getElementById(`${prefix}${active}`)?.scrollIntoView({ block: 'nearest' });
  }, [prefix, active]);

  function moveTo(row: TreeRow | undefined): void {
    if (row?.change) goTo(row.id, false);
    if (row) setCursor(row.change ? null : { id: row.id, setAtChange: current });
  }

  function toggle({ id }: TreeRow): void {
    setClosed(new Set(closed.has(id) ? [...closed].filter((each) => each !== id) : [...closed, id]));
  }

  function onKeyDown(event: KeyboardEvent): void {
    const row = rows[active];
    if (!row || event.ctrlKey || event.metaKey || event.altKey) return;
    const by = (steps: number) => () => moveTo(rows[Math.max(0, Math.min(rows.length - 1, active + steps))]);
    const isOpen = !row.change && !closed.has(row.id);
    const enter = (): void => (row.change ? goTo(row.id, true) : toggle(row));
    const keys: Record<string, () => void> = {
      ArrowDown: by(1),
      ArrowUp: by(-1),
      PageDown: by(ROWS_PER_PAGE),
      PageUp: by(-ROWS_PER_PAGE),
      Home: by(-rows.length),
      End: by(rows.length),
      ArrowRight: isOpen ? by(1) : () => row.change || toggle(row),
      ArrowLeft: () => (isOpen ? toggle(row) : moveTo(rows.find(({ id }) => id === row.parent))),
      Enter: enter,
      ' ': enter,
    };
    if (!keys[event.key]) return;
    event.preventDefault();
    keys[event.key]?.();
  }

  function renderRow(row: TreeRow, at: number): ReactElement {
    const { id, label, level, position, change } = row;
    const kind = change && getKindLabels(change);
    return (
      // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the tree takes the keys
      <div
        key={id}
        id={`${prefix}${at}`}
        role="treeitem"
        className="tree-row row"
        style={{ paddingLeft: Math.min(level, MAX_INDENT) * 12 - 6 }}
        title={escapeLine(id)}
        aria-level={level}
        aria-posinset={position[0]}
        aria-setsize={position[1]}
        aria-expanded={change ? undefined : !closed.has(id)}
        aria-selected={at === active}
        onClick={() => {
          moveTo(row);
          if (!change) toggle(row);
        }}
      >
        {kind ? (
          <kind.icon className={kind.tone} role="img" aria-label={kind.words} />
        ) : (
          <ChevronRight className="chevron muted" />
        )}
        <span className="clip grow exact">{escapeLine(label)}</span>
        {commented.has(id) && <MessageSquare className="accent" role="img" aria-label="Has comments" />}
        {(change?.conflict || change?.caution || change?.blocked) && (
          <TriangleAlert className="warn" role="img" aria-label="Needs attention" />
        )}
        {change && viewed.has(change.version) && <Check className="muted" role="img" aria-label="Viewed" />}
      </div>
    );
  }

  return (
    <div
      className="file-tree"
      role="tree"
      aria-label="Changed files"
      aria-activedescendant={rows.length > 0 ? `${prefix}${active}` : undefined}
      tabIndex={0}
      data-scrolls
      onKeyDown={onKeyDown}
    >
      <VirtualList items={rows} blockSize={20} itemHeight={ROW_HEIGHT} pinnedIndex={active}>
        {renderRow}
      </VirtualList>
    </div>
  );
}
