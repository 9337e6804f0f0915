import { type ReactElement, type ReactNode, startTransition, useRef, useState } from 'react';
import { useNearViewport } from './useNearViewport.ts';

const MAX_BLOCKS = 32;

interface Props<T> {
  items: readonly T[];
  /** The number of items in a block. A block is rendered or dropped as a whole. */
  blockSize: number;
  /** The estimated height of one item, in pixels. */
  itemHeight: number;
  /** The index of an item that must be rendered even when it is far from the viewport. */
  pinnedIndex?: number;
  children(item: T, index: number): ReactNode;
}

/**
 * A long list that renders only the items near the viewport, with empty blocks of the same height in place of the rest.
 * Everything stays in the normal page flow, so items can wrap, grow, be sticky and contain virtual lists themselves.
 */
export function VirtualList<T>(props: Props<T>): ReactNode {
  return renderRange(props, 0, props.items.length);
}

function renderRange<T>(props: Props<T>, from: number, to: number): ReactNode {
  const { items, blockSize, itemHeight, pinnedIndex = -1, children } = props;
  if (to - from <= blockSize) return items.slice(from, to).map((item, at) => children(item, from + at));
  let step = blockSize;
  while (step * MAX_BLOCKS < to - from) step *= MAX_BLOCKS;
  return Array.from({ length: Math.ceil((to - from) / step) }, (_, at) => {
    const start = from + at * step;
    const end = Math.min(to, start + step);
    return (
      <Block
        key={start}
        estimate={(end - start) * itemHeight}
        first={start === 0}
        pinned={pinnedIndex >= start && pinnedIndex < end}
      >
        {() => renderRange(props, start, end)}
      </Block>
    );
  });
}

interface BlockProps {
  estimate: number;
  first: boolean;
  pinned: boolean;
  children(): ReactNode;
}

function Block({ estimate, first, pinned, children }: BlockProps): ReactElement {
  const ref = useRef<HTMLDivElement>(null);
  const [near, setNear] = useState(first);
  const [focused, setFocused] = useState(false);
  const [measured, setMeasured] = useState<{ estimate: number; height: number } | null>(null);
  const isRendered = near || pinned || focused;

  useNearViewport(ref, (isNear, height) => {
    // In a transition, React interrupts the rendering of several blocks for the user's next key press or scroll.
    startTransition(() => {
      setNear(isNear);
      if (isRendered && !isNear) setMeasured({ estimate, height });
    });
  });

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only notes that the focus is somewhere inside
    <div
      ref={ref}
      className="window-block"
      style={isRendered ? undefined : { height: measured?.estimate === estimate ? measured.height : estimate }}
      onFocus={() => setFocused(true)}
      onBlur={() => setFocused(false)}
    >
      {isRendered && children()}
    </div>
  );
}
