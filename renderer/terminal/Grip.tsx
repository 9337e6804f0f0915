import type { KeyboardEvent, PointerEvent, ReactElement } from 'react';
import { useDock } from './terminals.ts';

const [LOWEST, HIGHEST] = [20, 70];
const STEPS: Record<string, number> = { ArrowUp: 5, ArrowDown: -5 };

function setHeight(height: number): void {
  useDock.setState({ height: Math.min(HIGHEST, Math.max(LOWEST, height)) });
}

function drag({ currentTarget: grip, pointerId, clientY }: PointerEvent<HTMLElement>): void {
  const pane = grip.parentElement;
  if (!grip.hasPointerCapture(pointerId) || !pane?.parentElement) return;
  setHeight((100 * (pane.getBoundingClientRect().bottom - clientY)) / pane.parentElement.clientHeight);
}

/** The dock's top edge, which sets its height. */
export function Grip(): ReactElement {
  const height = useDock((dock) => dock.height);
  return (
    <hr
      className="terminal-grip"
      aria-label="Height of the terminal"
      aria-valuemin={LOWEST}
      aria-valuemax={HIGHEST}
      aria-valuenow={Math.round(height)}
      tabIndex={0}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={drag}
      onKeyDown={({ key }: KeyboardEvent) => setHeight(height + (STEPS[key] ?? 0))}
    />
  );
}
