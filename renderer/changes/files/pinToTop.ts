const USER_INPUT_EVENTS = ['wheel', 'pointerdown', 'keydown'] as const;

/**
 * Scrolls a list item to the top, and keeps it there until the user scrolls, clicks or types. A document above it can
 * take a minute to load, and would otherwise push it out of sight. Returns a function that releases the item.
 */
export function pinToTop(item: HTMLElement, list: HTMLElement): () => void {
  const scroll = (): void => item.scrollIntoView({ block: 'start' });
  const observer = new ResizeObserver(scroll);
  const held = new AbortController();
  const release = (): void => {
    observer.disconnect();
    held.abort();
  };
  scroll();
  observer.observe(list);
  for (const move of USER_INPUT_EVENTS)
    window.addEventListener(move, release, { capture: true, passive: true, signal: held.signal });
  return release;
}
