import { type RefObject, useEffect, useLayoutEffect, useRef, useState } from 'react';

export const STEP = 30;
/** Past this, a reader who is at the end loses the rows that are far above. */
const MOST_KEPT = 300;
const NEAR_TOP_PX = 600;

/**
 * A long chat opens at its end, and gains earlier items as the reader nears the top. Gives the index of the first item
 * to show, and the way to show more.
 */
export function useEarlier(scroller: RefObject<HTMLElement | null>, length: number | undefined): [number, () => void] {
  const [kept, setKept] = useState<number | null>(null);
  const latest = Math.max(0, (length ?? 0) - STEP);
  // After a rewind the chat may end before the place that was kept.
  const first = Math.min(kept ?? latest, latest);
  const fromEnd = useRef<number | null>(null);
  if (length !== undefined && kept !== first) setKept(first);

  function showMore(): void {
    const element = scroller.current;
    if (!element || first === 0) return;
    fromEnd.current = element.scrollHeight - element.scrollTop;
    setKept(Math.max(0, first - STEP));
  }

  useLayoutEffect(() => {
    const element = scroller.current;
    if (element && fromEnd.current !== null) element.scrollTop = element.scrollHeight - fromEnd.current;
    fromEnd.current = null;
    const isAtEnd = element && element.scrollHeight - element.scrollTop < 2 * element.clientHeight;
    if (isAtEnd && latest - first > MOST_KEPT) setKept(latest - 2 * STEP);
  });

  useEffect(() => {
    const element = scroller.current;
    const onScroll = (): void => {
      if (element && element.scrollTop < NEAR_TOP_PX) showMore();
    };
    element?.addEventListener('scroll', onScroll);
    return () => element?.removeEventListener('scroll', onScroll);
  });

  return [first, showMore];
}
