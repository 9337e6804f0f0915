const USER_MOVES = ['wheel', 'pointerdown', 'keydown'] as const;

/**
 * Scrolls to an item of a list, and keeps it there until the user does something: a document above it may take a minute
 * to be read, and would push it out of sight. Gives a function that lets go.
 */
export function holdAtTop(item: HTMLElement, list: HTMLElement): () => void {
  const scroll = (): void => item.scrollIntoView({ block: 'start' });
  const observer = new ResizeObserver(scroll);
  const held = new AbortController();
  const release = (): void => {
    observer.disconnect();
    held.abort();
  };
  scroll();
  observer.observe(list);
  for (const move of USER_MOVES)
    window.addEventListener(move, release, { capture: true, passive: true, signal: held.signal });
  return release;
}
