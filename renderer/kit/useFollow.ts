import { type RefObject, useLayoutEffect } from 'react';

const NEAR_END_PX = 32;

/** Keeps a scrolling element at its end as its one child grows, unless the user has scrolled up to read. */
export function useFollow(ref: RefObject<HTMLElement | null>): void {
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element?.firstElementChild) return;
    let following = true;
    let lastTop = 0;
    const onScroll = (): void => {
      const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_END_PX;
      // Growth also leaves the end behind, but only the user scrolls up.
      if (atEnd || element.scrollTop < lastTop) following = atEnd;
      lastTop = element.scrollTop;
    };
    const observer = new ResizeObserver(() => {
      if (!following) return;
      element.scrollTop = element.scrollHeight;
      lastTop = element.scrollTop;
    });
    observer.observe(element);
    observer.observe(element.firstElementChild);
    element.addEventListener('scroll', onScroll);
    return () => {
      observer.disconnect();
      element.removeEventListener('scroll', onScroll);
    };
  }, [ref]);
}
