import { type KeyboardEvent, type PointerEvent, type ReactElement, useLayoutEffect, useRef, useState } from 'react';
import { useView } from './view.ts';

const STEP_PX = 24;

interface Props {
  /** The pane's name. Its stylesheet reads the size from the variable `--<pane>-size`, and clamps it. */
  pane: string;
  label: string;
  /** The side of the splitter on which the pane lies. */
  side: 'left' | 'right' | 'below';
}

/**
 * A handle that resizes a pane by dragging or with the arrow keys. A double click or Enter restores the default size.
 */
export function Splitter({ pane, label, side }: Props): ReactElement {
  const ref = useRef<HTMLHRElement>(null);
  const size = useView((view) => view.sizes[pane]);
  const [percent, setPercent] = useState(0);
  const isVertical = side !== 'below';
  const getPaneRect = (): DOMRect | undefined =>
    ref.current?.[side === 'left' ? 'previousElementSibling' : 'nextElementSibling']?.getBoundingClientRect();
  const measurePane = (): number => getPaneRect()?.[isVertical ? 'width' : 'height'] ?? 0;
  const resize = (to: number | undefined): void =>
    void useView.setState(({ sizes }) => ({ sizes: { ...sizes, [pane]: to && Math.max(1, Math.round(to)) } }));

  useLayoutEffect(() => {
    document.body.style.setProperty(`--${pane}-size`, size ? `${size}px` : null);
    setPercent(Math.round((100 * measurePane()) / (isVertical ? window.innerWidth : window.innerHeight)));
  });

  function onPointerMove({ pointerId, clientX, clientY }: PointerEvent): void {
    const at = getPaneRect();
    if (at && ref.current?.hasPointerCapture(pointerId))
      resize({ left: clientX - at.left, right: at.right - clientX, below: at.bottom - clientY }[side]);
  }

  function onKeyDown(event: KeyboardEvent): void {
    const keys = {
      left: ['ArrowLeft', 'ArrowRight'],
      right: ['ArrowRight', 'ArrowLeft'],
      below: ['ArrowDown', 'ArrowUp'],
    };
    const direction = keys[side].indexOf(event.key);
    if (direction >= 0) resize(measurePane() + (direction === 0 ? -STEP_PX : STEP_PX));
    else if (event.key === 'Enter') resize(undefined);
    else return;
    event.preventDefault();
  }

  return (
    <hr
      ref={ref}
      className={`splitter ${side}`}
      tabIndex={0}
      aria-label={label}
      aria-orientation={isVertical ? 'vertical' : 'horizontal'}
      aria-valuenow={percent}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={onPointerMove}
      onDoubleClick={() => resize(undefined)}
      onKeyDown={onKeyDown}
    />
  );
}
