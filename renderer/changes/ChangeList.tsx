import { type ReactElement, type Ref, useEffect, useImperativeHandle, useMemo, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import type { Change, Review } from '../../electron/protocol/changes.ts';
import type { Layout } from './documents/DocumentView.tsx';
import { FileChange } from './FileChange.tsx';
import { holdAtTop } from './holdAtTop.ts';
import { groupsOf } from './selection.ts';
import { changeNotes, useNotes, usePlace } from './state.ts';
import type { ReviewActions } from './useReviewActions.ts';
import { Windowed } from './Windowed.tsx';

/** In the side panel, a review with more changes than this starts with its files collapsed. */
export const MOST_OPEN = 8;
const BLOCK = 8;
const HEIGHTS = { open: 230, closed: 45 };

export interface ListHandle {
  /** Scrolls a change to the top. With `focus`, it also moves the keyboard focus there. */
  goTo(name: string, focus: boolean): void;
}

interface Props {
  ref: Ref<ListHandle>;
  task: string;
  review: Review;
  /** The changes of the review that pass the filter. */
  shown: readonly Change[];
  layout: Layout;
  actions: ReviewActions;
}

export function ChangeList({ ref, task, review, shown, layout, actions }: Props): ReactElement {
  const list = useRef<HTMLDivElement>(null);
  const release = useRef<() => void>(null);
  const [toggled, setToggled] = useState<ReadonlyMap<string, boolean>>(new Map());
  const [target, setTarget] = useState<string | null>(null);
  const viewedVersions = useNotes(task, (notes) => notes.viewed);
  const viewed = useMemo(() => new Set(viewedVersions), [viewedVersions]);
  const groups = useMemo(() => groupsOf(review.changes), [review]);
  const isShort = shown.length <= MOST_OPEN;
  const startsOpen = isShort || layout !== 'narrow';

  useEffect(() => () => release.current?.(), []);
  useImperativeHandle(ref, () => ({
    goTo(name, focus) {
      flushSync(() => setTarget(name));
      const articles = list.current?.querySelectorAll<HTMLElement>('article') ?? [];
      const article = [...articles].find(({ dataset }) => dataset.name === name);
      release.current?.();
      if (article && list.current) release.current = holdAtTop(article, list.current);
      if (focus) article?.querySelector('button')?.focus({ preventScroll: true });
      usePlace.setState({ current: name });
    },
  }));

  function setViewed({ name, version }: Change, isViewed: boolean): void {
    // Rebuilding the list from the current changes also drops the "viewed" marks of versions that no longer exist.
    const versions = review.changes.map((change) => change.version);
    changeNotes(task, () => ({ viewed: versions.filter((each) => (each === version ? isViewed : viewed.has(each))) }));
    setToggled(new Map([...toggled].filter(([each]) => each !== name)));
  }

  return (
    <div ref={list} className="files">
      <Windowed
        items={shown}
        size={BLOCK}
        height={startsOpen ? HEIGHTS.open : HEIGHTS.closed}
        pinnedIndex={shown.findIndex(({ name }) => name === target)}
      >
        {(change) => (
          <FileChange
            key={change.name}
            task={task}
            change={change}
            group={groups.get(change.name)}
            fingerprint={review.fingerprint}
            layout={layout}
            open={toggled.get(change.name) ?? (startsOpen && !viewed.has(change.version))}
            viewed={viewed.has(change.version)}
            eager={isShort}
            onOpen={(open) => setToggled(new Map(toggled).set(change.name, open))}
            onViewed={(isViewed) => setViewed(change, isViewed)}
            actions={actions}
          />
        )}
      </Windowed>
    </div>
  );
}
