import { type RefObject, useLayoutEffect } from 'react';

const NEAR_END_PX = 32;

/** Keeps an element scrolled to the bottom as its only child grows, unless the user has scrolled up to read. */
export function useStickToBottom(ref: RefObject<HTMLElement | null>): void {
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element?.firstElementChild) return;
    let following = true;
    let lastTop = 0;
    const onScroll = (): void => {
      const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_END_PX;
      // Growing content also moves the end out of view, so following stops only on a scroll upwards, which only a user
      // does.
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
