import { type ReactElement, type ReactNode, startTransition, useRef, useState } from 'react';
import { useNear } from './useNear.ts';

const MOST_BLOCKS = 32;

interface Props<T> {
  items: readonly T[];
  /** How many are drawn, or dropped, together. */
  size: number;
  /** A guess at one item's height, in pixels. */
  height: number;
  /** The index of an item that must be drawn, wherever it is. */
  keep?: number;
  children(item: T, index: number): ReactNode;
}

/**
 * A long list, of which only what is near the view is drawn. The rest are blank blocks of the same height. All stays in
 * the page's flow, so items can wrap, grow, stick and hold such lists of their own.
 */
export function Windowed<T>(props: Props<T>): ReactNode {
  return rangeOf(props, 0, props.items.length);
}

function rangeOf<T>(props: Props<T>, from: number, to: number): ReactNode {
  const { items, size, height, keep = -1, children } = props;
  if (to - from <= size) return items.slice(from, to).map((item, at) => children(item, from + at));
  let step = size;
  while (step * MOST_BLOCKS < to - from) step *= MOST_BLOCKS;
  return Array.from({ length: Math.ceil((to - from) / step) }, (_, at) => {
    const start = from + at * step;
    const end = Math.min(to, start + step);
    return (
      <Block key={start} guess={(end - start) * height} first={start === 0} kept={keep >= start && keep < end}>
        {() => rangeOf(props, start, end)}
      </Block>
    );
  });
}

interface BlockProps {
  guess: number;
  first: boolean;
  kept: boolean;
  children(): ReactNode;
}

function Block({ guess, first, kept, children }: BlockProps): ReactElement {
  const ref = useRef<HTMLDivElement>(null);
  const [near, setNear] = useState(first);
  const [focused, setFocused] = useState(false);
  const [measured, setMeasured] = useState<{ guess: number; height: number } | null>(null);
  const drawn = near || kept || focused;

  useNear(ref, (isNear, height) => {
    // As a transition, drawing several blocks gives way to the user's next key or scroll.
    startTransition(() => {
      setNear(isNear);
      if (drawn && !isNear) setMeasured({ guess, height });
    });
  });

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only notes that the focus is somewhere inside
    <div
      ref={ref}
      className="window-block"
      style={drawn ? undefined : { height: measured?.guess === guess ? measured.height : guess }}
      onFocus={() => setFocused(true)}
      onBlur={() => setFocused(false)}
    >
      {drawn && children()}
    </div>
  );
}
