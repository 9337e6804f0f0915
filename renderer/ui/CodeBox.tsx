import { type ReactElement, type ReactNode, type RefObject, useRef } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import { UntrustedText } from './UntrustedText.tsx';
import { useOverflow } from './useOverflow.ts';
import { useStickToBottom } from './useStickToBottom.ts';

interface BoxProps {
  label: string;
  ref?: RefObject<HTMLElement | null>;
  children: ReactNode;
}

export function ScrollBox({ label, ref, children }: BoxProps): ReactElement {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard can only scroll what it can focus
    <section ref={ref} className="code-box" aria-label={label} tabIndex={0}>
      {children}
    </section>
  );
}

/**
 * Shows a complete text in a scrolling box, and says so when part is out of sight, since many systems hide scroll bars.
 */
export function CodeBox({ label, text }: { label: string; text: string }): ReactElement {
  const ref = useRef<HTMLElement>(null);
  const overflows = useOverflow(ref);
  return (
    <>
      <ScrollBox ref={ref} label={label}>
        <pre>{text ? <UntrustedText text={text} /> : <i className="muted">empty</i>}</pre>
      </ScrollBox>
      {overflows && (
        <p className="small warn">
          Scroll to read it all: {plural(text.split('\n').length, 'line')}, {plural(text.length, 'character')}.
        </p>
      )}
    </>
  );
}

/** A scrolling box that follows the end of a growing output. */
export function OutputBox({ label, children }: Omit<BoxProps, 'ref'>): ReactElement {
  const ref = useRef<HTMLElement>(null);
  useStickToBottom(ref);
  return (
    <ScrollBox ref={ref} label={label}>
      <pre>{children}</pre>
    </ScrollBox>
  );
}
