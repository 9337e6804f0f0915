import { type RefObject, useEffect, useLayoutEffect, useRef, useState } from 'react';

const STEP = 10;
/** This many rows fill a screen and both margins, even if all of them are of the smallest height. */
const MAX_SHOWN = 120;
const MARGIN_PX = 600;

export interface RenderedRange {
  from: number;
  /** This is undefined while the range reaches the end of the chat. */
  to: number | undefined;
  showEarlier(): void;
  showLater(): void;
  showLatest(): void;
}

/** Chooses which items of a long chat are rendered. The range starts at the end, and shifts as the user scrolls. */
export function useRenderedRange(scroller: RefObject<HTMLElement | null>, length: number | undefined): RenderedRange {
  const [range, setRange] = useState<{ from: number; to?: number } | null>(null);
  const count = length ?? 0;
  const latest = Math.max(0, count - STEP);
  // After a rewind, the chat may end before the stored range.
  const from = Math.min(range?.from ?? latest, latest);
  const to = range?.to !== undefined && range.to < count ? range.to : undefined;
  const anchor = useRef<{ row: Element; top: number } | null>(null);
  if (length !== undefined && (range?.from !== from || range.to !== to)) setRange({ from, to });

  /** Changes the range, and notes where the first visible row is, so that the layout effect can keep it in place. */
  function setRangeInPlace(next: { from: number; to?: number }): void {
    const edge = scroller.current?.getBoundingClientRect().top ?? 0;
    const rows = scroller.current?.querySelectorAll(':scope > * > :not(.more)') ?? [];
    const row = [...rows].find((each) => each.getBoundingClientRect().bottom > edge);
    anchor.current = row ? { row, top: row.getBoundingClientRect().top } : null;
    setRange(next);
  }

  function showEarlier(): void {
    const start = Math.max(0, from - STEP);
    setRangeInPlace({
      from: start,
      to: count - start > MAX_SHOWN ? Math.min(to ?? count, start + MAX_SHOWN) : undefined,
    });
  }

  function showLater(): void {
    const end = Math.min(count, (to ?? count) + STEP);
    setRangeInPlace({ from: Math.max(from, end - MAX_SHOWN), to: end < count ? end : undefined });
  }

  useLayoutEffect(() => {
    const { row, top = 0 } = anchor.current ?? {};
    if (row?.isConnected) scroller.current?.scrollBy(0, row.getBoundingClientRect().top - top);
    anchor.current = null;
  });

  useEffect(() => {
    const element = scroller.current;
    if (!element) return;
    const checkScroll = (): void => {
      const below = element.scrollHeight - element.scrollTop - element.clientHeight;
      const isFull = (to ?? count) - from >= MAX_SHOWN;
      if (below < MARGIN_PX && (to !== undefined || count - from > MAX_SHOWN + STEP)) showLater();
      else if (element.scrollTop < MARGIN_PX && from > 0 && !(isFull && below < MARGIN_PX)) showEarlier();
    };
    // The first check waits for a frame, so that a chat which has just opened has scrolled to its end.
    const listening = new AbortController();
    const frame = requestAnimationFrame(() => requestAnimationFrame(() => listening.signal.aborted || checkScroll()));
    element.addEventListener('scroll', checkScroll, { signal: listening.signal });
    return () => {
      cancelAnimationFrame(frame);
      listening.abort();
    };
  });

  return { from, to, showEarlier, showLater, showLatest: () => to !== undefined && setRange(null) };
}
