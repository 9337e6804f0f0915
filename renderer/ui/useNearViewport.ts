import { type RefObject, useEffect, useEffectEvent } from 'react';

/** The margin is wide enough that ordinary scrolling and the Tab key never reach content that is not rendered yet. */
const MARGIN = '600px 0px';

/** Reports whether an element is in or near the visible part of its scrolling box, and its height at that moment. */
export function useNearViewport(
  ref: RefObject<HTMLElement | null>,
  onChange: (near: boolean, height: number) => void,
): void {
  const report = useEffectEvent(onChange);
  useEffect(() => {
    const element = ref.current;
    if (!element) return;
    const observer = new IntersectionObserver(
      (entries) => {
        const last = entries.at(-1);
        if (last) report(last.isIntersecting, last.boundingClientRect.height);
      },
      { root: element.closest('[data-scrolls], .code-box'), rootMargin: MARGIN },
    );
    observer.observe(element);
    return () => observer.disconnect();
  }, [ref]);
}
