import { type ReactElement, type Ref, useEffect, useImperativeHandle, useMemo, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import type { Change, Review } from '../../../electron/protocol/changes.ts';
import { VirtualList } from '../../ui/VirtualList.tsx';
import type { DiffLayout } from '../documents/DocumentView.tsx';
import { indexGroups } from '../selection.ts';
import { updateReviewNotes, useReviewNotes, useReviewPosition } from '../state.ts';
import type { ReviewActions } from '../useReviewActions.ts';
import { FileChange } from './FileChange.tsx';
import { pinToTop } from './pinToTop.ts';

/** In the side panel, a review with more changes than this starts with its files collapsed. */
export const MAX_EXPANDED_FILES = 8;
const BLOCK_SIZE = 8;
const HEIGHTS = { open: 230, closed: 45 };

export interface ChangeListHandle {
  /** Scrolls a change to the top. With `focus`, it also moves the keyboard focus there. */
  goTo(name: string, focus: boolean): void;
}

interface Props {
  ref: Ref<ChangeListHandle>;
  task: string;
  review: Review;
  /** The changes of the review that pass the filter. */
  shown: readonly Change[];
  layout: DiffLayout;
  actions: ReviewActions;
}

export function ChangeList({ ref, task, review, shown, layout, actions }: Props): ReactElement {
  const list = useRef<HTMLDivElement>(null);
  const release = useRef<() => void>(null);
  const [toggled, setToggled] = useState<ReadonlyMap<string, boolean>>(new Map());
  const [target, setTarget] = useState<string | null>(null);
  const viewedVersions = useReviewNotes(task, (notes) => notes.viewed);
  const viewed = useMemo(() => new Set(viewedVersions), [viewedVersions]);
  const groups = useMemo(() => indexGroups(review.changes), [review]);
  const isShort = shown.length <= MAX_EXPANDED_FILES;
  const startsOpen = isShort || layout !== 'narrow';

  useEffect(() => () => release.current?.(), []);
  useImperativeHandle(ref, () => ({
    goTo(name, focus) {
      flushSync(() => setTarget(name));
      const articles = list.current?.querySelectorAll<HTMLElement>('article') ?? [];
      const article = [...articles].find(({ dataset }) => dataset.name === name);
      release.current?.();
      if (article && list.current) release.current = pinToTop(article, list.current);
      if (focus) article?.querySelector('button')?.focus({ preventScroll: true });
      useReviewPosition.setState({ current: name });
    },
  }));

  function setViewed({ name, version }: Change, isViewed: boolean): void {
    // Rebuilding the list from the current changes also drops the "viewed" marks of versions that no longer exist.
    const versions = review.changes.map((change) => change.version);
    updateReviewNotes(task, () => ({
      viewed: versions.filter((each) => (each === version ? isViewed : viewed.has(each))),
    }));
    setToggled(new Map([...toggled].filter(([each]) => each !== name)));
  }

  return (
    <div ref={list} className="files">
      <VirtualList
        items={shown}
        blockSize={BLOCK_SIZE}
        itemHeight={startsOpen ? HEIGHTS.open : HEIGHTS.closed}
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
      </VirtualList>
    </div>
  );
}
