import { type RefObject, useCallback, useEffect, useLayoutEffect, useRef, useState } from 'react';

/** The delay is longer than a person needs to notice that something has changed under the pointer. */
const ARMING_MS = 500;

/**
 * Guards buttons against clicks that were meant for something else. Returns false for a moment after the element
 * appears or moves, or `subject` changes. Moves are detected on each render and whenever an ancestor is resized.
 */
export function useArmed(ref: RefObject<HTMLElement | null>, subject: string): boolean {
  const [armed, setArmed] = useState(false);
  const last = useRef({ subject: '', top: Number.NaN });
  const timer = useRef<number | undefined>(undefined);

  const check = useCallback((): void => {
    const top = ref.current?.getBoundingClientRect().top ?? 0;
    if (subject === last.current.subject && Math.abs(top - last.current.top) < 2) return;
    last.current = { subject, top };
    setArmed(false);
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => setArmed(true), ARMING_MS);
  }, [ref, subject]);

  useLayoutEffect(check);

  useEffect(() => {
    const observer = new ResizeObserver(check);
    for (let node = ref.current?.parentElement; node; node = node.parentElement) observer.observe(node);
    // A move that the user causes by scrolling is no surprise, so it does not disarm the buttons.
    function onScroll(event: Event): void {
      const element = ref.current;
      if (element && (event.target as Node).contains(element)) last.current.top = element.getBoundingClientRect().top;
    }
    window.addEventListener('scroll', onScroll, true);
    return () => {
      observer.disconnect();
      window.removeEventListener('scroll', onScroll, true);
    };
  }, [ref, check]);

  useEffect(() => () => clearTimeout(timer.current), []);

  return armed;
}
